"""Ops on strings, the parsers, and lookup tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family
from sweep.recipes.sparse import row_splits
from sweep.recipes.types import STRING

if TYPE_CHECKING:
    from sweep.maker import Maker

TEXT, TABLES = Family("text"), Family("table")
_MANY = 50_000  # Distinct values.


def _words(m: Maker, *shape: int) -> Any:
    return m.x(shape or [-1], 0, _MANY)


def _lines(m: Maker) -> Any:
    return m.feed(m.lines(m.n // 10, 10))


def _as_text(m: Maker, shape: list[int]) -> Any:
    return m.tf.as_string(m.x(shape, 0, 9999))


def _rows_of_bytes(m: Maker) -> Any:
    return m.feed([row.tobytes() for row in m.array([-1, 64], 1, 3)], "string")


def _csv(m: Maker) -> Any:
    records = m.tf.strings.reduce_join(_as_text(m, [m.n // 40, 4]), 1, separator=",")
    return m.op(m.computed(records), [m.array([1])] * 4)


def _fill(m: Maker, feature: Any) -> None:
    kind = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}[m.dtype]
    getattr(feature, kind).value.extend(m.array([10], 0, _MANY).tolist())


def _example(m: Maker, keys: list[str]) -> Any:
    example = m.tf.train.Example()
    for key in keys:
        _fill(m, example.features.feature[key])
    return example.SerializeToString(deterministic=True)


def _parse_examples(m: Maker) -> Any:
    """Each has one dense feature and one sparse."""
    records = m.feed([_example(m, ["dense", "sparse"]) for _ in range(m.n // 100 + 1)], "string")
    default, types = [m.typed([])], [m.dtype]
    if m.op_name == "ParseExample":
        return m.op(records, [], ["sparse"], ["dense"], default, types, [[10]])
    return m.op(records, [], ["sparse"], ["dense"], [], default, 1, types, [], [], [[10]])


def _parse_one_example(m: Maker) -> Any:
    keys = [f"key{i}" for i in range(m.n // 1000 + 1)]
    record = m.feed(_example(m, keys), "string")
    return m.op(record, [m.typed([])] * len(keys), 0, [], keys, [], [[10]] * len(keys))


def _parse_sequence(m: Maker) -> Any:
    example = m.tf.train.SequenceExample()
    for _ in range(m.n // 50):
        _fill(m, example.feature_lists.feature_list["steps"].feature.add())
    record = example.SerializeToString()
    attrs = {"feature_list_dense_types": [m.dtype], "feature_list_dense_shapes": [[10]]}
    if m.op_name == "ParseSingleSequenceExample":
        return m.op(m.feed(record, "string"), [], [], [], [], ["steps"], [], "", **attrs)
    return m.op(m.feed([record], "string"), [], [], [], [], [], ["steps"], [], [False], [],
                Nfeature_list_dense=1, **attrs)


for _ops, _build in {
    "StringLength StringLower StringUpper StringStrip EncodeBase64": lambda m: m.op(_lines(m)),
    "DecodeBase64": lambda m: m.op(m.computed(m.tf.io.encode_base64(_lines(m)))),
    "Substr": lambda m: m.op(_words(m), 1, 3),
    "StringSplit StringSplitV2": lambda m: m.op(_lines(m), " "),
    "StringJoin": lambda m: m.op([_words(m), _words(m)], separator="_"),
    "ReduceJoin": lambda m: m.op(_words(m, -1, 10), 1, separator=" "),
    "UnsortedSegmentJoin": lambda m: m.op(_words(m), m.indices([-1], m.n // 10), m.n // 10),
    "StringNGrams": lambda m: m.op(_words(m, m.n), row_splits(m, m.n), " ", [2], "", "", 0, False),
    "StringToHashBucket StringToHashBucketFast": lambda m: m.op(_words(m), 9999),
    "StringToHashBucketStrong": lambda m: m.op(_words(m), 9999, [1, 2]),
    "RegexFullMatch StaticRegexFullMatch": lambda m: m.op(_words(m), "W.*[0-4]"),
    "RegexReplace StaticRegexReplace": lambda m: m.op(_lines(m), "[0-4]+", ""),
    "UnicodeDecode": lambda m: m.op(_lines(m), "UTF-8"),
    "UnicodeEncode": lambda m: m.op(m.x([m.n], 32, 2000, "int32"), row_splits(m, m.n), "UTF-8"),
}.items():
    TEXT.add(_ops, _build, types=STRING)

_add = TEXT.add
_add("AsString", lambda m: m.op(m.x([m.n // 10], 0, 9999)))
_add("StringToNumber", lambda m: m.op(m.computed(_as_text(m, [m.n // 10])), out_type=m.dtype),
     types="out_type")
_add("DecodeCSV", _csv, types="OUT_TYPE")
_add("DecodeRaw", lambda m: m.op(_rows_of_bytes(m), m.dtype), types="out_type")
_add("DecodePaddedRaw", lambda m: m.op(_rows_of_bytes(m), 64 * m.typed(0).itemsize, m.dtype),
     types="out_type")
_add("SerializeTensor", lambda m: m.op(m.x()))
_add("ParseTensor", lambda m: m.op(m.computed(m.tf.io.serialize_tensor(m.x())), m.dtype),
     types="out_type")
_add("ParseExample ParseExampleV2", _parse_examples, types="Tdense")
_add("ParseSingleExample", _parse_one_example, types="Tdense")
_add("ParseSingleSequenceExample ParseSequenceExampleV2", _parse_sequence,
     types="feature_list_dense_types")


def _table(m: Maker) -> Any:
    """A table is filled before the calls. Half of the keys that the op is given are in it."""
    count = m.n // 4
    values = "int32" if m.dtype == "int32" else "int64"
    kind = "HashTableV2" if "Find" in m.op_name else "MutableHashTableV2"
    table = m.other_op(kind, m.dtype, values, shared_name="table")
    known = m.feed(sorted(set(m.array([count], 0, count))), m.dtype)
    m.first(m.other_op("LookupTableImportV2", table, known, m.x(known.shape, 0, 99, values)))
    keys, missing = m.x([count], 0, count), m.typed(-1, values)
    if "Find" in m.op_name:
        return m.op(table, keys, missing)
    if "Export" in m.op_name:  # The order is open.
        exported = m.op(table, m.dtype, values)
        m.checked = m.tf.sort(exported[1])
        return exported
    operands = [] if "Remove" in m.op_name else [m.x([count], 0, 99, values)]
    return m.effect(m.op(table, keys, *operands),
                    lambda: m.other_op("LookupTableFindV2", table, known, missing))


TABLES.add("""LookupTableFindV2 LookupTableInsertV2 LookupTableRemoveV2 LookupTableImportV2
           LookupTableExportV2""", _table, types=["int32", "int64", "string"])
