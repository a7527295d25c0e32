"""Crosses of ragged tensors, their empty rows, and ragged tensors in a variant."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.cases.sparse import _sparse, _splits
from conformance.dtypes import f32, i32, i64, string


def record(c):
    _crosses(c)
    _empty_rows(c)
    _variants(c)


def _crosses(c):
    def crosses(splits, words, i, numbers, dense):
        ragged = tf.RaggedTensor.from_row_splits(words, splits, validate=False)
        sparse = tf.SparseTensor(i, numbers, [5, 3])
        made = [tf.ragged.cross([ragged, dense, sparse]), tf.ragged.cross([dense]),
                tf.ragged.cross_hashed([sparse, ragged, ragged]),
                tf.ragged.cross_hashed([dense, ragged], 100, 5)]
        return tf.nest.flatten(made, expand_composites=True)

    for dtype, index_type, width in [(string, i64, 2), (i64, i32, 1), (i64, i64, 0)]:
        splits = _splits(c, 5, index_type)
        c.graph("crosses", crosses, c.feed(splits), c.x([splits[-1]], dtype),
                *_sparse(c, [5, 3], 6, i64)[:2], c.x([5, width], dtype))
    c.graph("unlike_rows", crosses, c.feed([0, 1], i64), c.x([1], string),
            *_sparse(c, [5, 3], 6, i64)[:2], c.x([5, 1], i64), refused=True,
            mentions=["batch size"])
    # With a strong hash, TensorFlow takes a dense input's numbers for addresses.
    for strong, dense_type, buckets in [(False, i64, 0), (False, string, 50), (True, string, 1000)]:
        columns = _sparse(c, [4, 3], 6, string), _sparse(c, [4, 2], 6, i64)
        i, values, shapes = map(list, zip(*columns))
        c.op("SparseCrossHashed", indices=i, values=values, shapes=shapes,
             dense_inputs=[c.x([4, 2], dense_type)], num_buckets=c.p(buckets, i64),
             strong_hash=strong, salt=c.p([137, -5], i64))


def _empty_rows(c):
    for dtype, rows in product([f32, string], [[], [1, 1, 3], [4, 0, 4, 2]]):
        c.op("RaggedFillEmptyRows", value_rowids=c.feed(rows, i64), values=c.x([len(rows)], dtype),
             nrows=c.p(5, i64), default_value=c.x([], dtype))
    c.bad("RaggedFillEmptyRows", "[5]", "outside", value_rowids=[5], values=c.x([1]), nrows=5,
          default_value=f32(0))


def boxed(splits, values, batched=False):
    return tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched)


def unboxed(variants, inner, outer, dtype, index_type=i64):
    return tf.nest.flatten(tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=variants, input_ragged_rank=inner, output_ragged_rank=outer, Tvalues=dtype,
        Tsplits=index_type))


def _variants(c):
    def round_trip(values, *splits):
        return unboxed(boxed(splits, values), -1, len(splits), values.dtype, splits[0].dtype)

    def gradient(values, splits):
        box = boxed([splits], values)
        results = [unboxed(v, 1, 1, f32)[-1] for v in [box, box, tf.raw_ops.ZerosLike(x=box)]]
        return results[2], tf.gradients(results[0] * results[1], values)

    for dtype, index_type, inner in [(f32, i64, []), (string, i32, [2])]:
        outer = _splits(c, 4, index_type)
        nested = [outer, _splits(c, outer[-1], index_type)]
        c.graph("round_trip", round_trip, c.x([nested[1][-1], *inner], dtype), *map(c.feed, nested))
    values, splits = c.x([5, 2]), c.feed([0, 2, 2, 5], i64)
    c.graph("gradient", gradient, values, splits)
    c.graph("dense", lambda x: unboxed(boxed([], x), 0, 0, f32), values)
    for mention, arguments in [("float", (1, 1, np.int32)), ("ragged rank 1", (2, 2, f32))]:
        c.graph("mistake", lambda x, s: unboxed(boxed([s], x), *arguments), values, splits,
                refused=True, mentions=[mention])
