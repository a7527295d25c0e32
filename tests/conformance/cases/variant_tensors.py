"""Tensors of several variants: batches of ragged and sparse tensors, and loops over them."""

from itertools import product

import tensorflow as tf

from conformance.cases.ragged import boxed, unboxed
from conformance.cases.sparse import _sparse, _splits
from conformance.dtypes import f32, i32, i64, string


def record(c):
    _batches(c)
    _maps(c)
    _sparse_batches(c)


def _parts(tensors):
    return tf.nest.flatten(tensors, expand_composites=True)


def _batches(c):
    def round_trip(values, *splits):
        rows = boxed(splits, values, True)
        return tf.shape(rows), unboxed(rows, -1, len(splits), values.dtype, splits[0].dtype)

    def matrix(values, splits):
        rows = boxed([splits], values, True)
        both = tf.TensorArray(tf.variant, 2).write(0, rows).write(1, rows).stack()
        return unboxed(both, 0, 2, f32)

    for dtype, index_type, rows, inner in [
        (f32, i64, 4, []), (string, i32, 3, [2]), (i32, i64, 0, []),
    ]:
        outer = _splits(c, rows, index_type)
        for nested in [[outer], [outer, _splits(c, outer[-1], index_type)]]:
            values = c.x([nested[-1][-1], *inner], dtype)
            c.graph("round_trip", round_trip, values, *map(c.feed, nested),
                    declared=c.pick(["static", "unknown"]))
    values, splits = c.x([5, 2]), c.feed([0, 2, 2, 5], i64)
    c.graph("matrix", matrix, values, splits)
    c.graph("dense", lambda x: unboxed(boxed([], x, True), -1, 0, f32), values)


def _maps(c):
    def on_rows(function):
        def build(x, splits):
            x, splits = tf.ensure_shape(x, [None]), tf.ensure_shape(splits, [None])
            return _parts(function(tf.RaggedTensor.from_row_splits(x, splits, validate=False)))

        return build

    def sums(rows):
        return tf.map_fn(tf.cumsum, rows)

    def totals(rows):
        return tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.float32)

    def gradient(rows):
        return tf.gradients(tf.map_fn(lambda row: row * tf.cumsum(row), rows).values, rows.values)

    def ranges(lengths):
        spec = tf.RaggedTensorSpec([None], i32)
        return _parts(tf.map_fn(tf.range, lengths, fn_output_signature=spec))

    splits = c.feed([0, 3, 3, 7, 9], i64)
    for declared, function in product(["static", "unknown"], [sums, totals, gradient]):
        c.graph(function.__name__, on_rows(function), c.x([9]), splits, declared=declared, slack=3)
    c.graph("sums_v1", on_rows(sums), c.x([9]), splits, v1=True)
    c.graph("ranges", ranges, c.x([4], i32, 0, 3))
    nested = tf.RaggedTensor.from_nested_row_splits
    c.graph("nested",
            lambda x: _parts(tf.map_fn(lambda row: tf.map_fn(tf.cumsum, row),
                                       nested(x, [[0, 2, 2, 3], [0, 1, 4, 6]], validate=False))),
            c.x([6]))


def _sparse_batches(c):
    def round_trips(indices, values, shape):
        parts = dict(sparse_indices=indices, sparse_values=values, sparse_shape=shape)
        return [tf.raw_ops.DeserializeSparse(serialized_sparse=op(**parts, out_type=tf.variant),
                                             dtype=values.dtype)
                for op in [tf.raw_ops.SerializeSparse, tf.raw_ops.SerializeManySparse]]

    def mapped(indices, values):
        return _parts(tf.map_fn(lambda row: row * 2, tf.SparseTensor(indices, values, [4, 3])))

    for dtype, count in [(f32, 5), (string, 0)]:
        indices, values, _ = _sparse(c, [4, 3], count, dtype)
        c.graph("round_trips", round_trips, indices, values, c.feed([4, 3], i64))
    c.graph("map", mapped, *_sparse(c, [4, 3], 5)[:2])
