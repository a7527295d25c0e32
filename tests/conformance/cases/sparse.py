"""Sparse and ragged tensors, and the feature columns that are made of them."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import bf16, c64, c128, f16, f32, f64, i32, i64, string, u8


def record(c):
    _to_dense(c)
    _layouts(c)
    _segments(c)
    _products(c)
    _histograms(c)
    _crosses(c)
    _ragged_to_dense(c)
    _ragged_rows(c)


def _indices(c, shape, count, shuffled=False):
    places = c.rng.choice(int(np.prod(shape)), count, replace=False)
    return np.stack(np.unravel_index(places if shuffled else np.sort(places), shape), 1).astype(i64)


def _sparse(c, shape, count, dtype=f32, shuffled=False):
    return c.feed(_indices(c, shape, count, shuffled)), c.x([count], dtype), c.p(shape, i64)


def _splits(c, rows, dtype=i64):
    return np.cumsum([0] + [c.pick([0, 1, 2, 4]) for _ in range(rows)]).astype(dtype)


def _named(names, values):
    return dict(zip(names.split(), values, strict=True))


def _to_dense(c):
    names = "sparse_indices sparse_values output_shape default_value"
    for dtype, count in product([u8, f16, i64, string], [0, 5]):
        tensor = _sparse(c, [3, 2, 4], count, dtype)
        c.op("SparseToDense", **_named(names, [*tensor, c.x([], dtype)]))
    for indices in [2, [3, 0], [[1], [1]]]:
        inputs = _named(names, [c.p(indices), c.x([]), c.p([4]), c.x([])])
        c.op("SparseToDense", **inputs, validate_indices=False)
    for indices, mention in [
        ([[0, 1], [0, 4]], "[0,4] (entry 1) is outside the shape [3,4]"),
        ([[-1, 0]], "outside"),
        ([[1, 1], [0, 2]], "out of order"),
        ([[1, 1], [1, 1]], "repeated"),
    ]:
        c.bad("SparseToDense", mention, **_named(names, [c.p(indices), f32(1), [3, 4], f32(0)]))


def _layouts(c):
    indices, _, shape = _sparse(c, [6, 4], 7)
    old = dict(input_indices=indices, input_shape=shape)
    for new_shape in [[2, -1, 3], [-1], [6, 4], [6, -1]]:
        c.op("SparseReshape", **old, new_shape=c.p(new_shape, i64))
    huge = dict(input_indices=c.feed([[3, 2**60]], i64), input_shape=c.p([4, 2**60 + 1], i64))
    c.op("SparseReshape", **huge, new_shape=c.p([-1, 2], i64))
    c.bad("SparseReshape", "[6,4]", "[5,-1]", **old, new_shape=[5, -1])
    for dtype, count, shuffled in product([f32, string], [0, 6], [False, True]):
        tensor = _sparse(c, [7, 2, 3], count, dtype, shuffled)
        c.op("SparseReorder", **_named("input_indices input_values input_shape", tensor))
        inputs = _named("indices values dense_shape", tensor)
        c.op("SparseFillEmptyRows", **inputs, default_value=c.x([], dtype))
        box = dict(start=c.p([c.int(0, 2), 0, 1], i64), size=c.p([4, 9, 2], i64))
        c.op("SparseSlice", **_named("indices values shape", tensor), **box)
    unknown_word = _named("indices values shape", [[[0, -1], [0, 2]], c.x([2]), [1, 3]])
    c.op("SparseSlice", **unknown_word, start=[0, 0], size=[1, 3])
    outside = _named("indices values dense_shape", [[[3, 0]], c.x([1]), [3, 1]])
    c.bad("SparseFillEmptyRows", "[3,0]", "[3,1]", **outside, default_value=f32(0))


def _segments(c):
    for name, (width, dtype) in product(
        ["Sum", "Mean", "SqrtN"], [([], f32), ([7], f64), ([5, 7], f32), ([3], f16), ([2], bf16)]
    ):
        ids = c.feed(np.sort(c.array([9], c.pick([i32, i64]), 0, 5)))
        inputs = dict(data=c.x([6, *width], dtype), indices=c.x([9], i32, 0, 5), segment_ids=ids)
        c.op(f"SparseSegment{name}", **inputs, _slack=3)
        c.op(f"SparseSegment{name}WithNumSegments", **inputs, num_segments=c.p(8), _slack=3)
    for count, dtype in [(0, f32), (200, f32), (200, i32), (5, i64)]:
        picked = dict(indices=c.x([count], i64, 0, 3), segment_ids=np.ones([count], i32))
        c.op("SparseSegmentSum", data=c.x([4, 16], dtype), **picked)
    for indices, ids, mention in [([0, 4], [0, 0], "[0, 4), got 4"), ([0, 0], [1, 0], "sorted")]:
        c.bad("SparseSegmentSum", mention, data=c.x([4, 2]), indices=indices, segment_ids=ids)

    def embed(indices, ids, shape):
        return tf.nn.safe_embedding_lookup_sparse(table, tf.SparseTensor(indices, ids, shape))

    table = c.array([4, 5])
    c.graph("embedding", embed, c.feed(_indices(c, [6, 3], 7)), c.x([7], i64), c.feed([6, 3], i64))


def _products(c):
    for dtype, flip_a, flip_b in product([f32, i32, c64, c128], [False, True], [False, True]):
        a = _sparse(c, [4, 5] if flip_a else [5, 4], 8, dtype, shuffled=True)
        b = c.x([19, 4] if flip_b else [4, 19], dtype)
        inputs = _named("a_indices a_values a_shape b", [*a, b])
        c.op("SparseTensorDenseMatMul", **inputs, adjoint_a=flip_a, adjoint_b=flip_b)
    inputs = _named("a_indices a_values a_shape b", [[[0, 2]], c.x([1]), [3, 2], c.x([2, 2])])
    c.bad("SparseTensorDenseMatMul", "[0,2]", "[3,2]", **inputs)


def _histograms(c):
    for count, dtype, binary in [(0, f32, False), (6, f32, False), (6, i64, False), (0, i32, True)]:
        bins = dict(values=c.x([6], i32, 0, 4), size=c.p(4), weights=c.x([count], dtype))
        c.op("RaggedBincount", splits=c.feed([0, 4, 4, 6], i64), **bins, binary_output=binary)
        for shape in [[9], [3, 4]]:
            places = dict(indices=c.feed(_indices(c, shape, 6)), dense_shape=c.p(shape, i64))
            c.op("SparseBincount", **places, **bins, binary_output=binary)


def _crosses(c):
    def crosses(i, words, j, numbers, dense):
        columns = [tf.SparseTensor(i, words, [5, 3]), dense, tf.SparseTensor(j, numbers, [5, 2])]
        made = [tf.sparse.cross(columns), tf.sparse.cross(columns[1:2] * 2, separator="+")]
        made += [tf.sparse.cross_hashed(columns), tf.sparse.cross_hashed(columns[::2], 100, 5)]
        return tf.nest.flatten(made, expand_composites=True)

    for dtype in [i64, string]:
        words, numbers = _sparse(c, [5, 3], 6, string), _sparse(c, [5, 2], 6, i64)
        c.graph("crosses", crosses, *words[:2], *numbers[:2], c.x([5, 2], dtype))
    options = dict(hashed_output=False, num_buckets=0, hash_key=0, out_type=tf.string)
    columns = dict(indices=[words[0]], values=[words[1]], shapes=[words[2]])
    dense = [c.x([5, 1], string)]
    c.op("SparseCross", **columns, dense_inputs=dense, **options, internal_type=tf.string)


def _ragged_to_dense(c):
    for dtype, shape in product([f32, string], [-1, [-1] * 4, [2, 3, 1, 2], [6, -1, 5, -1]]):
        index_type = c.pick([i32, i64])
        outer = _splits(c, 4, index_type)
        inner = _splits(c, outer[-1], index_type)
        outer_ids, inner_ids = (
            np.repeat(np.arange(len(s) - 1, dtype=index_type), np.diff(s)) for s in [outer, inner]
        )
        for kinds, partitions in [
            ("ROW_SPLITS ROW_SPLITS", [outer, inner]),
            ("FIRST_DIM_SIZE VALUE_ROWIDS VALUE_ROWIDS", [index_type(4), outer_ids, inner_ids]),
            ("ROW_SPLITS VALUE_ROWIDS", [outer, inner_ids]),
        ]:
            c.op(
                "RaggedTensorToTensor",
                shape=i64(-1) if shape == -1 else c.p(shape, i64),
                values=c.x([inner[-1], 2], dtype),
                default_value=c.x(c.pick([[], [1], [2]]), dtype),
                row_partition_tensors=[c.feed(p) for p in partitions],
                row_partition_types=kinds.split(),
            )


def _ragged_rows(c):
    for dtype, index_type, inner_shape in [(f32, i64, []), (string, i32, [2]), (i64, i64, [2, 3])]:
        outer = _splits(c, 4, index_type)
        for nested in [[outer], [outer, _splits(c, outer[-1], index_type)]]:
            splits, values = [c.feed(s) for s in nested], c.x([nested[-1][-1], *inner_shape], dtype)
            c.op("RaggedTensorToSparse", rt_nested_splits=splits, rt_dense_values=values)
            for shape in [[0], [5], [2, 1, 3]]:
                c.op(
                    "RaggedGather",
                    params_nested_splits=splits,
                    params_dense_values=values,
                    indices=c.x(shape, i32, 0, 3),
                    OUTPUT_RAGGED_RANK=len(nested) + len(shape) - 1,
                )
    rows = dict(params_nested_splits=[c.p([0, 1, 3], i64)], params_dense_values=c.x([3]))
    c.bad("RaggedGather", "[0, 2), got 2", **rows, indices=[2], OUTPUT_RAGGED_RANK=1)
    for dtype in [i32, i64, f32, f64]:
        deltas = c.feed([1, -2, 3, -1, 2], dtype)
        c.op("RaggedRange", starts=c.x([5], dtype), limits=c.x([5], dtype, -9, 9), deltas=deltas)
        c.op("RaggedRange", starts=c.p(2, dtype), limits=c.p(5, dtype), deltas=c.p(1, dtype))
    c.bad("RaggedRange", "steps of 0", starts=c.p([0]), limits=c.p(3), deltas=c.p(0))
