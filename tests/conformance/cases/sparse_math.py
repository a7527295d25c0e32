"""Arithmetic on sparse tensors, joining and serialising them, and their backward kernels."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.cases.sparse import _indices, _named, _sparse
from conformance.dtypes import bf16, c64, c128, f16, f32, f64, i8, i32, i64, string, u8, u64

_PAIR = "a_indices a_values a_shape b_indices b_values b_shape"


def record(c):
    _unions(c)
    _with_dense(c)
    _reductions(c)
    _joins(c)
    _backward(c)
    _counts(c)
    _serialized(c)
    _large(c)


def _parts(tensors):
    return tf.nest.flatten(tensors, expand_composites=True)


def _unions(c):
    for dtype, real, thresh, counts in [
        (f32, f32, 0, [9, 14]), (f32, f32, 2, [20, 20]), (f64, f64, 0, [0, 3]),
        (i8, i8, 2, [20, 9]), (i64, i64, 0, [3, 0]), (c64, f32, 3, [15, 15]),
        (c128, f64, 3, [15, 15]), (i32, i32, 1, [0, 0]),
    ]:
        pair = _named(_PAIR, [x for n in counts for x in _sparse(c, [3, 2, 4], n, dtype)])
        c.op("SparseAdd", **pair, thresh=real(thresh))
    for op, (dtype, counts) in product(
        ["SparseSparseMaximum", "SparseSparseMinimum"],
        [(f32, [9, 14]), (f16, [20, 3]), (i8, [9, 9]), (u64, [5, 5]), (f64, [0, 3])],
    ):
        c.op(op, **_named(_PAIR, [x for n in counts for x in _sparse(c, [6, 4], n, dtype)]))
    unlike = _named(_PAIR, [*_sparse(c, [2, 3], 2), *_sparse(c, [2, 4], 2)])
    c.bad("SparseAdd", "[2,3]", "[2,4]", **unlike, thresh=f32(0))
    c.bad("SparseSparseMaximum", "[2,3]", "[2,4]", **unlike)


def _with_dense(c):
    names = "sp_indices sp_values sp_shape"
    for op, (dtype, shape) in product(
        ["Add", "Mul", "Div"],
        [(f32, [3, 2, 4]), (f64, [4]), (i32, [3, 1, 1]), (f16, []), (u8, [2, 1])],
    ):
        tensor = _named(names, _sparse(c, [3, 2, 4], 7, dtype, shuffled=True))
        c.op(f"SparseDenseCwise{op}", **tensor, dense=c.x(shape, dtype, 1, 3))
    c.op("SparseDenseCwiseMul", **_named(names, _sparse(c, [3, 2], 0)), dense=c.x([2]))
    c.bad("SparseDenseCwiseMul", "[3,2]", "[3,1]", **_named(names, _sparse(c, [3, 1], 2)),
          dense=c.x([3, 2]))
    c.bad("SparseDenseCwiseAdd", "[0,5]", "[3,2]", **_named(names, [[[0, 5]], c.x([1]), [3, 2]]),
          dense=c.x([2]))
    for dtype, index_type, shape in [(f32, i64, [3, 4]), (c128, i32, [5]), (bf16, i64, [2, 1, 3]),
                                     (i64, i32, [2, 2])]:
        indices = _indices(c, shape, 3)[[2, 0, 1, 0]].astype(index_type)
        c.op("SparseTensorDenseAdd", a_indices=c.feed(indices), a_values=c.x([4], dtype),
             a_shape=c.p(shape, index_type), b=c.x(shape, dtype))
    a = _named("a_indices a_values a_shape", _sparse(c, [2, 3], 2))
    c.bad("SparseTensorDenseAdd", "[2,3]", "[3,2]", **a, b=c.x([3, 2]))


def _reductions(c):
    names = "input_indices input_values input_shape"
    for name, form, (axes, keep, count) in product(
        ["Sum", "Max"], ["", "Sparse"],
        [(1, False, 9), ([0, -1], True, 20), ([2, 0, 1], False, 9), ([], False, 5), ([0], True, 0),
         ([-1], False, 12)],
    ):
        dtype = c.pick([f32, f64, i8, i64, u8] + [c64, c128] * (name == "Sum"))
        tensor = _named(names, _sparse(c, [3, 2, 4], count, dtype, shuffled=True))
        c.op(f"SparseReduce{name}{form}", **tensor, reduction_axes=c.p(axes), keep_dims=keep)
    wide = _named(names, [c.feed([[1, 2**50], [0, 7], [1, 7]], i64), c.x([3]), [2, 2**51]])
    c.op("SparseReduceSum", **wide, reduction_axes=1)
    c.op("SparseReduceMaxSparse", **wide, reduction_axes=0)
    c.bad("SparseReduceSum", "[-2, 2), got 2", **wide, reduction_axes=c.feed(2, i32))
    for dtype, shape, count, shuffled in [(f32, [3, 2, 4], 12, False), (f64, [2, 70], 90, True),
                                          (f16, [4, 3], 5, False), (f32, [2, 2], 0, False)]:
        tensor = _sparse(c, shape, count, dtype, shuffled)
        c.op("SparseSoftmax", **_named("sp_indices sp_values sp_shape", tensor), _slack=3)


def _joins(c):
    for axis, dtype, shuffled in [(0, f32, False), (1, string, False), (-1, i64, False),
                                  (1, bool, True), (2, c128, True)]:
        shapes = np.array([[3, 2, 4]] * 3)
        shapes[:, axis] = [2, 1, 3]
        tensors = [_sparse(c, s, n, dtype, shuffled) for s, n in zip(shapes, [7, 0, 9])]
        c.op("SparseConcat", **_named("indices values shapes", map(list, zip(*tensors))),
             concat_dim=axis)
        tensor = _named("indices values shape", _sparse(c, [5, 3, 8], 20, dtype, shuffled))
        c.op("SparseSplit", split_dim=c.p(axis, i64), **tensor, num_split=c.int(1, 3))
    unlike = map(list, zip(_sparse(c, [2, 3], 2), _sparse(c, [2, 4], 2)))
    c.bad("SparseConcat", "[2,3]", "[2,4]", **_named("indices values shapes", unlike), concat_dim=0)
    c.bad("SparseSplit", "[5,3,8]", "4 pieces", split_dim=i64(1), **tensor, num_split=4)


def _backward(c):
    for name, form, (width, dtype, count) in product(
        ["Sum", "Mean", "SqrtN"], ["Grad", "GradV2"],
        [([], f64, 9), ([2, 9], f32, 9), ([3], f16, 2), ([3], f32, 0)],
    ):
        if count == 0 and form == "Grad":
            continue  # TensorFlow leaves the result uninitialised.
        ids = c.feed(np.sort(c.array([count], c.pick([i32, i64]), 0, 4)))
        rows = {"output_dim0" if form == "Grad" else "dense_output_dim0": c.p(7)}
        c.op(f"SparseSegment{name}{form}", grad=c.x([5, *width], dtype), segment_ids=ids,
             indices=c.x([count], c.pick([i32, i64]), 0, 5), **rows, _slack=3)
    c.bad("SparseSegmentSumGrad", "[0, 3), got 3", grad=c.x([2]), indices=[3], segment_ids=[0],
          output_dim0=3)
    for kind, dtype in product(["Sparse", "Ragged"], [f32, i32, c64]):
        places = c.feed([4, 0, 2][:c.int(0, 3)], i64)
        c.op(f"{kind}FillEmptyRowsGrad", reverse_index_map=places, grad_values=c.x([6], dtype))
    c.bad("SparseFillEmptyRowsGrad", "[0, 2), got 2", reverse_index_map=[2], grad_values=c.x([2]))

    def gradients(i, x, j, y):
        a, b = tf.SparseTensor(i, x, [5, 4]), tf.SparseTensor(j, y, [5, 4])
        made = [tf.sparse.add(a, b, 1), tf.sparse.slice(a, [1, 1], [3, 2]), tf.sparse.softmax(b)]
        return [tf.gradients(t.values**2, [x, y], unconnected_gradients="zero") for t in made]

    for count in [3, 14]:
        c.graph("gradients", gradients, *_sparse(c, [5, 4], count)[:2], *_sparse(c, [5, 4], 12)[:2],
                slack=3)


def _counts(c):
    for dtype, weighted, attrs in [
        (i64, False, {}), (f32, True, dict(maxlength=3)), (i32, False, dict(minlength=9)),
        (f64, False, dict(binary_output=True)), (i32, True, dict(maxlength=0)),
    ]:
        def inputs(*shape):
            return dict(values=c.x(shape, c.pick([i32, i64]), 0, 5),
                        weights=c.x(shape if weighted else [0], dtype),
                        **dict(binary_output=False) | attrs)

        c.op("DenseCountSparseOutput", **inputs(*c.pick([[9], [3, 6]])))
        c.op("RaggedCountSparseOutput", splits=c.feed([0, 0, 5, 5, 9], i64), **inputs(9))
        shape = c.pick([[12], [4, 5]])
        c.op("SparseCountSparseOutput", indices=c.feed(_indices(c, shape, 9, shuffled=True)),
             dense_shape=c.p(shape, i64), **inputs(9))
    unweighted = dict(weights=c.x([0]), binary_output=False)
    for values in [np.zeros([2, 0]), [2**62, 5, 2**62]]:
        c.op("DenseCountSparseOutput", values=c.feed(values, i64), **unweighted)
    c.bad("DenseCountSparseOutput", "negative: -2", values=[1, -2], **unweighted)


def _serialized(c):
    names = "sparse_indices sparse_values sparse_shape"
    for dtype, count in [(f32, 7), (string, 5), (bool, 0), (c128, 2), (f16, 3)]:
        for op in ["SerializeSparse", "SerializeManySparse"]:
            c.op(op, **_named(names, _sparse(c, [4, 2, 300], count, dtype)))

    def round_trips(i, x, j, y):
        a, b = tf.SparseTensor(i, x, [4, 3]), tf.SparseTensor(j, y, [2, 5])
        one, other = tf.io.serialize_sparse(a), tf.io.serialize_sparse(b)
        batches = [one, [other], [[one, other], [other, other], [one, one]]]
        made = [tf.raw_ops.DeserializeSparse(serialized_sparse=s, dtype=x.dtype) for s in batches]
        return made, _parts(tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(a), x.dtype))

    for dtype, count in [(f32, 5), (string, 3), (i32, 0)]:
        tensors = _sparse(c, [4, 3], count, dtype)[:2] + _sparse(c, [2, 5], 2, dtype)[:2]
        c.graph("round_trips", round_trips, *tensors)
    listed = [tf.make_tensor_proto(part).SerializeToString()
              for part in [np.array([[1]], i64), np.array([2.5], f32), np.array([3], i64)]]
    c.op("DeserializeManySparse", serialized_sparse=c.feed([listed], string), dtype=f32)
    c.bad("DeserializeSparse", "int32", "float", serialized_sparse=listed, dtype=i32)
    c.bad("DeserializeSparse", "serialized_sparse", serialized_sparse=[b"\xff"] * 3, dtype=i32)


def _large(c):
    """Enough entries for threads, and for several passes of a sort."""
    shape, count = [3000, 70000], 60000
    a, b = (_sparse(c, [300, 500], count) for _ in range(2))
    c.op("SparseAdd", **_named(_PAIR, a + b), thresh=f32(1))
    c.op("SparseSparseMinimum", **_named(_PAIR, a + b))
    c.op("SparseSoftmax", **_named("sp_indices sp_values sp_shape", a), _slack=3)
    shuffled = _named("input_indices input_values input_shape", _sparse(c, shape, count, f64, True))
    c.op("SparseReorder", **shuffled)
    c.op("SparseReduceSumSparse", **shuffled, reduction_axes=0)
    for op, rows in [("MeanGrad", "output_dim0"), ("SqrtNGradV2", "dense_output_dim0")]:
        c.op(f"SparseSegment{op}", grad=c.x([900, 48]), indices=c.x([9000], i32, 0, 1999),
             segment_ids=np.sort(c.array([9000], i32, 0, 899)), **{rows: 2000}, _slack=10)
