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
