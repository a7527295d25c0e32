"""Lookup tables, by reference and by resource."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32, f64, i32, i64, string

_WORDS = np.array([b"a", b"bc", "żółw".encode(), b"a word too long to be inline"], string)
_NUMBERS = np.array([1, -2, 3, 0])


class _Ops:
    """One version of the table ops, called without their suffix."""

    def __init__(self, suffix):
        self.suffix = suffix

    def __getattr__(self, name):
        return getattr(tf.raw_ops, name + self.suffix)

    def find(self, table, keys, default):
        values = self.LookupTableFind(table_handle=table, keys=keys, default_value=default)
        return values, self.LookupTableSize(table_handle=table)


def record(c):
    for ops in [_Ops(""), _Ops("V2")]:
        for key_type, value_type in [
            (string, i64), (string, f32), (string, string), (string, bool), (i64, string),
            (i64, f64), (i32, i32),
        ]:
            keys = _WORDS if key_type is string else _NUMBERS.astype(key_type)
            feeds = c.feed(keys), c.x([4], value_type), c.x([3, 4], key_type), c.x([], value_type)
            for build in [_fixed, _mutable]:
                c.graph(build.__name__[1:], lambda *inputs: build(ops, *inputs), *feeds)
        _text_files(c, ops)
        _mistakes(c, ops)
        c.graph("export", lambda k, v: _export(ops, k, v), c.x([1], string), c.x([1]))
    for default in [[2], [5, 2]]:
        c.graph("of_tensors", _of_tensors, c.x([4, 2]), c.x([5], i64), c.x(default))
    c.graph("static_table", _static_table, c.x([7], string))
    _dense_tables(c)
    c.graph("of_tensors_v1", _of_tensors_v1, c.x([4, 2]), c.x([5], i64))
    c.graph("anonymous", _anonymous, c.x([4, 2]), c.x([2, 3], i64))


def _first(*nodes):
    for node in nodes:
        tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, node)


def _fixed(ops, keys, values, queries, default):
    table = ops.HashTable(key_dtype=keys.dtype, value_dtype=values.dtype, shared_name="words")
    _first(*[ops.InitializeTable(table_handle=table, keys=keys, values=values)] * 2)
    return ops.find(table, queries, default)


def _mutable(ops, keys, values, queries, default):
    table = ops.MutableHashTable(key_dtype=keys.dtype, value_dtype=values.dtype)
    _first(
        ops.LookupTableInsert(table_handle=table, keys=keys[3:], values=values[:1]),
        ops.LookupTableImport(table_handle=table, keys=keys[:2], values=values[:2]),
        ops.LookupTableInsert(table_handle=table, keys=keys[1:3], values=values[2:]),
    )
    if ops.suffix:
        _first(ops.LookupTableRemove(table_handle=table, keys=keys[::3]))
    return ops.find(table, queries, default)


def _export(ops, keys, values):
    table = ops.MutableHashTable(key_dtype=keys.dtype, value_dtype=values.dtype)
    _first(ops.LookupTableInsert(table_handle=table, keys=keys, values=values))
    return ops.LookupTableExport(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype)


def _of_tensors(values, queries, default):
    ops = _Ops("V2")
    table = ops.MutableHashTableOfTensors(key_dtype=i64, value_dtype=f32, value_shape=[2])
    _first(ops.LookupTableInsert(table_handle=table, keys=_NUMBERS, values=values))
    return ops.find(table, queries, default)


def _of_tensors_v1(values, queries):
    ops = _Ops("")
    table = ops.MutableHashTableOfTensors(key_dtype=i64, value_dtype=f32, value_shape=[2])
    _first(ops.LookupTableInsert(table_handle=table, keys=_NUMBERS, values=values))
    return ops.find(table, queries, f32([-1, -2]))


def _anonymous(values, queries):
    """Each run makes new tables, so the second call finds them empty again."""
    ops, types = _Ops("V2"), dict(key_dtype=i64, value_dtype=f32)
    markers = dict(empty_key=i64(8), deleted_key=i64(9), value_dtype=f32, initial_num_buckets=4)
    results = []
    for table, fill, given, keys in [
        (tf.raw_ops.AnonymousHashTable(**types), ops.LookupTableImport, values[:, 0], queries),
        (tf.raw_ops.AnonymousMutableHashTable(**types), ops.LookupTableInsert, values[:, 1],
         queries),
        (tf.raw_ops.AnonymousMutableHashTableOfTensors(**types, value_shape=[2]),
         ops.LookupTableInsert, values, queries),
        (tf.raw_ops.AnonymousMutableDenseHashTable(**markers), ops.LookupTableInsert, values[:, 0],
         queries[0]),
    ]:
        results.append(ops.LookupTableSize(table_handle=table))
        with tf.control_dependencies(results[-1:]):
            filled = fill(table_handle=table, keys=_NUMBERS, values=given)
        with tf.control_dependencies([filled]):
            results += ops.find(table, keys, given[0] * 0)
    return results


def _dense_tables(c):
    ops = _Ops("V2")

    def make(markers, values):
        return ops.MutableDenseHashTable(
            empty_key=markers[0], deleted_key=markers[1], value_dtype=values.dtype,
            value_shape=values.shape[1:], initial_num_buckets=4)

    def export(table, keys, values):
        return ops.LookupTableExport(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype)

    def changed(markers, keys, values):
        table = make(markers, values)
        _first(
            ops.LookupTableInsert(table_handle=table, keys=keys[:2], values=values[:2]),
            ops.LookupTableInsert(table_handle=table, keys=keys[1:7], values=values[3:]),
            ops.LookupTableRemove(table_handle=table, keys=keys[::3]),
        )
        return ops.find(table, keys, values[0]), export(table, keys, values)

    def imported(markers, keys, values):
        first, second = make(markers, values), make(markers, values)
        _first(
            ops.LookupTableInsert(table_handle=first, keys=keys, values=values),
            ops.LookupTableRemove(table_handle=first, keys=keys[:4]),
            ops.LookupTableImport(table_handle=second, **export(first, keys, values)._asdict()),
            ops.LookupTableInsert(table_handle=second, keys=keys[:1], values=values[1:2]),
        )
        return ops.find(second, keys, values[0])

    numbers = c.rng.permutation(np.arange(-40, 40) * 4)[:22]
    words = np.array([b"word %d" % n * (1 + n % 3) for n in numbers], string)
    for keys, value_type, shape in [
        (numbers[:11], f32, [2]), (numbers[:11].astype(i32), i32, []), (words[:11], bool, []),
        (numbers.reshape(11, 2), f64, []), (words.reshape(11, 2), i64, [3]),
    ]:
        for build in [changed, imported]:
            c.graph(f"dense_{build.__name__}", lambda *inputs: build(keys[9:], *inputs),
                    c.feed(keys[:9]), c.x([9, *shape], value_type), declared="static")
    c.graph("dense_empty", lambda x: export(make(i64([7, 8]), x), i64(0), x), c.x([1]))
    for markers, mention in [
        ([4, 4], "must differ"), ([1, 4], "empty_key"), ([4, 1], "deleted_key"),
    ]:
        c.graph("dense_mistake", lambda: ops.find(make(i64(markers), f32([0])), i64([1]), f32(0)),
                refused=True, mentions=[mention])

    # TensorFlow's kernel for the first version asks for a deleted_key, which the op lacks.
    def first_version(keys, values):
        ops = _Ops("")
        table = ops.MutableDenseHashTable(empty_key=i64(-1), value_dtype=f32)
        _first(ops.LookupTableInsert(table_handle=table, keys=keys, values=values))
        return ops.find(table, keys + 1, f32(9))

    c.graph("dense_v1", first_version, c.feed([4, 5], i64), c.feed([1, 2], f32),
            want=[np.array([2, 9], f32), np.array(2, i64)])


def _static_table(queries):
    pairs = tf.lookup.KeyValueTensorInitializer(_WORDS[:3], _NUMBERS[:3])
    return tf1.lookup.StaticHashTable(pairs, -1).lookup(queries)


def _text_files(c, ops):
    def read(key_type, value_type, attrs, **options):
        def build(queries, default):
            table = ops.HashTable(key_dtype=queries.dtype, value_dtype=default.dtype)
            path = "tests/conformance/vocabulary.txt"
            _first(ops.InitializeTableFromTextFile(table_handle=table, filename=path, **attrs))
            return ops.find(table, queries, default)

        queries = _WORDS if key_type is string else np.arange(-2, 8, dtype=key_type)
        c.graph("text_file", build, c.feed(queries), c.x([], value_type), **options)

    for (key_type, key, value_type, value), attrs in itertools.product(
        [(string, 0, i64, -1), (i64, -1, string, -2), (string, 0, f32, 2), (i64, 1, string, 0),
         (string, 0, i64, 1), (string, 0, i32, 1)],
        [{}, dict(vocab_size=2, offset=3)],
    ):
        read(key_type, value_type, dict(key_index=key, value_index=value, **attrs))
    for attrs, mentions in [
        (dict(value_index=-1, vocab_size=9), ["vocabulary.txt", "9", "3 lines"]),
        (dict(value_index=3), ["line 1", "4 columns"]),
        (dict(value_index=2), ["line 1", "0.5"]),
    ]:
        read(string, i64, dict(key_index=0, **attrs), refused=True, mentions=mentions)


def _mistakes(c, ops):
    def build(keys, values):
        table = ops.HashTable(key_dtype=i64, value_dtype=i64, shared_name="ids")
        if values:
            _first(ops.InitializeTable(table_handle=table, keys=i64(keys), values=i64(values)))
        return ops.find(table, i64(keys), i64(0))

    for arguments, mention in [(([1], None), "uninitialised"), (([4, 4], [1, 2]), "key 4")]:
        c.graph("mistake", lambda: build(*arguments), refused=True, mentions=["ids", mention])
