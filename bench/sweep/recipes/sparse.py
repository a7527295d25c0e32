"""Ops on sparse and ragged tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family

if TYPE_CHECKING:
    from sweep.maker import Maker

SPARSE = Family("sparse")
_COLUMNS = 40
_PER_ROW = 5  # On average.


def _count(m: Maker) -> int:
    """The number of values. Each has its indices, so there are fewer than in a dense tensor."""
    return m.n // 5


def _rows(m: Maker) -> int:
    return _count(m) // _PER_ROW


def _indices(m: Maker, in_order: bool = True) -> Any:
    places = m.rng.choice(_rows(m) * _COLUMNS, _count(m), replace=False)
    if in_order:
        places.sort()
    return m.feed(places[:, None] // [_COLUMNS, 1] % [_rows(m), _COLUMNS], "int64")


def _shape(m: Maker) -> Any:
    return m.typed([_rows(m), _COLUMNS], "int64")


def _sparse(m: Maker, in_order: bool = True) -> list[Any]:
    return [_indices(m, in_order), m.x([_count(m)], 0, 99), _shape(m)]


def row_splits(m: Maker, values: int) -> Any:
    inner = sorted(m.rng.integers(values, size=values // _PER_ROW - 1))
    return m.feed([0, *inner, values], "int64")


def _splits(m: Maker) -> Any:
    return row_splits(m, _count(m))


def _segments(m: Maker) -> Any:
    data = m.x([-1, 24])
    rows = data.shape[0]
    count = [rows // _PER_ROW] * m.op_name.endswith("WithNumSegments")
    return m.op(data, m.indices([rows], rows), m.sorted_indices(rows, rows // _PER_ROW), *count)


def _pair(m: Maker) -> list[Any]:
    """The indices, the values and the shapes of two sparse tensors, and no dense ones."""
    return [*map(list, zip(_sparse(m), _sparse(m))), []]


_add = SPARSE.add
_add("SparseToDense", lambda m: m.op(_indices(m), _shape(m), m.x([_count(m)]), m.array([])))
_add("SparseFillEmptyRows", lambda m: m.op(*_sparse(m), m.array([])))
_add("SparseReorder", lambda m: m.op(*_sparse(m, in_order=False)))
_add("SparseReshape", lambda m: m.op(_indices(m), _shape(m), [-1, 4, 2]), types=["int64"])
_add("SparseSlice", lambda m: m.op(*_sparse(m), [1, 5], [_rows(m), 20]))
_add("SparseTensorDenseMatMul", lambda m: m.op(*_sparse(m), m.x([_COLUMNS, 24])))
_add("""SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments
     SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments""", _segments)
_add("SparseBincount",
     lambda m: m.op(_indices(m), m.indices([_count(m)], 16), _shape(m), 16, m.x([_count(m)])))
_add("RaggedBincount", lambda m: m.op(_splits(m), m.indices([_count(m)], 16), 16, m.x([_count(m)])))
_add("SparseCross", lambda m: m.op(*_pair(m), True, 9999, 1, "int64", "int64"),
     types="sparse_types")
_add("SparseCrossV2", lambda m: m.op(*_pair(m), "_"), types="sparse_types")
_add("RaggedGather",
     lambda m: m.op([_splits(m)], m.x([_count(m)]), m.indices([_rows(m)], _rows(m)), 1))
_add("RaggedRange", lambda m: m.op(m.typed(0), m.x([m.n // 10], 0, 20), m.typed(1)))
_add("RaggedTensorToSparse", lambda m: m.op([_splits(m)], m.x([_count(m)])))
_add("RaggedTensorToTensor",
     lambda m: m.op([-1, 10], m.x([_count(m)]), m.array([]), [_splits(m)], ["ROW_SPLITS"]))


def _sum_gradient(m: Maker) -> Any:
    (a, b), (x, y), (shape, _), _ = _pair(m)
    indices, values, _ = m.other_op("SparseAdd", a, x, shape, b, y, shape, m.typed(0))
    return m.op(m.computed(values), a, b, m.computed(indices))


def _slice_gradient(m: Maker) -> Any:
    whole, start = _sparse(m), m.typed([1, 5], "int64")
    indices, values, _ = m.other_op("SparseSlice", *whole, start, [_rows(m), 20])
    return m.op(m.computed(values), whole[0], start, m.computed(indices))


def _segment_gradient(m: Maker) -> Any:
    gradient = m.x([-1, 24])
    rows = gradient.shape[0]
    return m.op(gradient, m.indices([2 * rows], rows), m.sorted_indices(2 * rows, rows), rows)


def _real(m: Maker) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(m.dtype, m.dtype)


def _serialized(m: Maker) -> Any:
    return m.op(m.computed(m.other_op("SerializeManySparse", *_sparse(m))), m.dtype)


def _weights(m: Maker, *shape: int) -> list[Any]:
    """The values and the weights of a count."""
    return [m.indices(shape, 16), m.x(shape)]


def _sparse_count(m: Maker) -> Any:
    values, weights = _weights(m, _count(m))
    return m.op(_indices(m), values, _shape(m), weights, False)


def _ragged_cross(m: Maker) -> Any:
    values = [m.x([_count(m)], 0, 99) for _ in range(2)]
    return m.op(values, [_splits(m), _splits(m)], [], [], [], [], "RR", True, 9999, 1, "int64",
                "int64")


def _ragged_fill(m: Maker) -> Any:
    rows = m.sorted_indices(_count(m), _rows(m), "int64")
    return m.op(rows, m.x([_count(m)]), _rows(m), m.array([]))


def _dense_sets(m: Maker) -> Any:
    return m.x([_rows(m), _PER_ROW], 0, 99)


_add("SparseAdd", lambda m: m.op(*_sparse(m), *_sparse(m), m.typed(0, _real(m))))
_add("SparseAddGrad", _sum_gradient, types=["float32", "float64"])
_add("SparseSparseMaximum SparseSparseMinimum EditDistance",
     lambda m: m.op(*_sparse(m), *_sparse(m)))
_add("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul",
     lambda m: m.op(*_sparse(m), m.x([_COLUMNS], 1, 3)))
_add("SparseTensorDenseAdd", lambda m: m.op(*_sparse(m), m.x([_rows(m), _COLUMNS])))
_add("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse",
     lambda m: m.op(*_sparse(m), [1]))
_add("SparseSoftmax SerializeSparse SerializeManySparse SetSize", lambda m: m.op(*_sparse(m)))
_add("DeserializeSparse DeserializeManySparse", _serialized, types=["float32", "int64", "string"])
_add("SparseConcat", lambda m: m.op(*_pair(m)[:3], 1))
_add("SparseSplit", lambda m: m.op(1, *_sparse(m), 3))
_add("SparseSliceGrad", _slice_gradient)
_add("""SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGradV2
     SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2""", _segment_gradient)
_add("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
     lambda m: m.op(m.distinct_indices(_count(m), _count(m) + 9, "int64"), m.x([_count(m) + 9])))
_add("RaggedFillEmptyRows", _ragged_fill)
_add("DenseCountSparseOutput", lambda m: m.op(*_weights(m, _rows(m), _PER_ROW), False),
     types="output_type")
_add("SparseCountSparseOutput", _sparse_count, types="output_type")
_add("RaggedCountSparseOutput", lambda m: m.op(_splits(m), *_weights(m, _count(m)), False),
     types="output_type")
_add("SparseCrossHashed", lambda m: m.op(*_pair(m), 9999, False, [1, 2]), types="sparse_types")
_add("RaggedCross", _ragged_cross, types="ragged_values_types")
_add("DenseToDenseSetOperation", lambda m: m.op(_dense_sets(m), _dense_sets(m), "union"))
_add("DenseToSparseSetOperation", lambda m: m.op(_dense_sets(m), *_sparse(m), "a-b"))
_add("SparseToSparseSetOperation", lambda m: m.op(*_sparse(m), *_sparse(m), "intersection"))

UNTIMED = {
    "It only gives a table's handle.":
        """MutableHashTableOfTensors MutableDenseHashTable MutableDenseHashTableV2
        AnonymousHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors
        AnonymousMutableDenseHashTable""",
    "It takes or gives variants, which cannot be fed or fetched.":
        "RaggedTensorToVariant RaggedTensorFromVariant RaggedTensorToVariantGradient",
}
