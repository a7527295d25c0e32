"""Updates of boxes and rows, order statistics, XLA's products, and encodings of text."""

from __future__ import annotations

import gzip
import importlib
from typing import TYPE_CHECKING, Any

from sweep.recipe import Family
from sweep.recipes.types import FLOAT, NUMBERS, STRING

if TYPE_CHECKING:
    from sweep.maker import Maker

ARRAYS = Family("arrays")
_add = ARRAYS.add

# A serialized DotDimensionNumbers that contracts axis 1 of one operand with axis 0 of the other.
_ROWS_BY_COLUMNS = b"\x0a\x01\x01\x12\x01\x00"


def _xla() -> Any:
    return importlib.import_module("tensorflow.compiler.tf2xla.ops.gen_xla_ops")


def _dot(m: Maker) -> Any:
    operands = m.x([-1, 64]), m.x([64, 48]), _ROWS_BY_COLUMNS, b""
    return _xla().xla_dot(*operands) if m.op_name == "XlaDot" else _xla().xla_dot_v2(
        *operands, m.dtype)


def _row_update(m: Maker) -> Any:
    """TensorFlow writes over its input, so it is given a copy."""
    x = m.x([-1, 24])
    count = x.shape[0] // 4 + 1
    return m.op(m.raw.DeepCopy(x=x), m.distinct_indices(count, x.shape[0]), m.x([count, 24]))


def _scatter(m: Maker) -> Any:
    x = m.x([-1, 24])
    return m.op(x, m.indices([x.shape[0] // 4 + 1, 1], x.shape[0]), m.x([x.shape[0] // 4 + 1, 24]))


def _isotonic(m: Maker) -> Any:
    fitted = {"int8": "float32", "int16": "float32", "int32": "float64", "int64": "float64"}
    return m.op(m.x([-1, 50], -99, 99), output_dtype=fitted.get(m.dtype, m.dtype))[0]


def _lines(m: Maker) -> Any:
    return m.feed(m.lines(m.n // 10, 10))


def _parse_sequence(m: Maker) -> Any:
    example = m.tf.train.SequenceExample()
    for step in m.array([m.n // 50, 10]):
        example.feature_lists.feature_list["steps"].feature.add().float_list.value.extend(step)
    return m.op(m.feed([example.SerializeToString()], "string"), [], [], [], [], [], [], ["steps"],
                Nfeature_list_dense=1, feature_list_dense_types=[m.dtype],
                feature_list_dense_shapes=[[10]])


_add("XlaDynamicSlice", lambda m: _xla().xla_dynamic_slice(
    m.x([-1, 48]), m.feed([0, 5], "int32"), [m.shape(-1, 48)[0], 40]), types=NUMBERS)
_add("XlaDynamicUpdateSlice", lambda m: _xla().xla_dynamic_update_slice(
    m.x([-1, 48]), m.x([2, 40]), m.feed([3, 5], "int32")), types=NUMBERS)
_add("XlaDot XlaDotV2", _dot, types=NUMBERS)
_add("SparseMatMul", lambda m: m.op(m.x([-1, 64]), m.x([64, 48])), types=FLOAT)
_add("InplaceUpdate InplaceAdd InplaceSub", _row_update)
_add("ScatterNdNonAliasingAdd", _scatter)
_add("ParallelConcat", lambda m: m.op([m.x([1, m.n // 4]) for _ in range(4)], [4, m.n // 4]))
_add("AccumulateNV2", lambda m: m.op([m.x([m.n]) for _ in range(4)], [m.n]))
_add("CheckNumericsV2", lambda m: m.op(m.x(), "x"))
_add("PopulationCount", lambda m: m.op(m.x([-1], -9999, 9999)))
_add("DataFormatDimMap", lambda m: m.op(m.x([-1], -4, 3)))
_add("UniqueV2 UniqueWithCountsV2", lambda m: m.op(m.x([-1, 4], 0, 3), [0]))
_add("NthElement", lambda m: m.op(m.x([-1, 200], -9999, 9999), 70))
_add("ApproxTopK", lambda m: m.op(m.x([4, -1], -9999, 9999), 5)[0])
_add("HistogramFixedWidth", lambda m: m.op(m.x([-1], -99, 99), m.typed([-80, 80]), 32))
_add("IsotonicRegression", _isotonic)
_add("CumulativeLogsumexp", rows=lambda m: m.op(m.x([-1, -1]), 1),
     columns=lambda m: m.op(m.x([-1, -1]), 0))
_add("Fingerprint", lambda m: m.op(m.x([-1, 8], 0, 99), "farmhash64"))
_add("UnicodeScript", lambda m: m.op(m.x([-1], 32, 1200)), types=["int32"])
_add("UnicodeDecodeWithOffsets", lambda m: m.op(_lines(m), "UTF-8"), types=STRING)
_add("UnicodeTranscode", lambda m: m.op(_lines(m), "UTF-8", "UTF-16-BE"), types=STRING)
_add("DecodeCompressed", lambda m: m.op(
    m.feed([gzip.compress(line) for line in m.lines(m.n // 500 + 1, 100)], "string"), "GZIP"),
    types=STRING)
_add("ParseSequenceExample", _parse_sequence, types=FLOAT)

_OLD_ARRAY_OPS = [
    f"TensorArray{verb}{version}" for version in ["", "V2"]
    for verb in ["", *"Read Write Gather Scatter Concat Split Size Close Grad".split()]
]

UNTIMED = {
    "It passes a tensor on.": "Copy CopyHost DeepCopy GuaranteeConst",
    "It is a source, or works on a few scalars.":
        "Empty Timestamp DeviceIndex ToBool DataFormatVecPermute",
    "It has the kernel of an unsorted segment op, and TensorFlow has none for a CPU.":
        "SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2",
    "It has the kernel of its successor, and TensorFlow no longer builds it.": " ".join([
        *_OLD_ARRAY_OPS, "TensorArrayPack TensorArrayUnpack Stack StackPush StackPop StackClose",
        "BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag BatchMatrixBandPart"]),
}
