"""Ops that combine, rank or count many elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Build, Family
from sweep.recipes.types import BOOL

if TYPE_CHECKING:
    from sweep.maker import Maker

REDUCTIONS = Family("reduce")
_add = REDUCTIONS.add


def _along(axis: int | list[int]) -> Build:
    return lambda m: m.op(m.feed(m.near_one([-1, -1])) if "prod" in m.op_name.lower()
                          else m.x([-1, -1]), axis)


def _segments(is_sorted: bool, width: int) -> Build:
    def build(m: Maker) -> Any:
        data = m.feed(m.near_one([-1, width])) if "Prod" in m.op_name else m.x([-1, width])
        rows = data.shape[0]
        if is_sorted:
            return m.op(data, m.sorted_indices(rows, rows // 8 + 1))
        return m.op(data, m.indices([rows], rows // 8 + 1), rows // 8 + 1)
    return build


_add("Sum Mean Prod Max Min EuclideanNorm", rows=_along(1), columns=_along(0))
_add("Sum Max", whole=_along([0, 1]))
_add("All Any", types=BOOL, rows=_along(1), columns=_along(0))
_add("ArgMax ArgMin Cumsum Cumprod", rows=_along(1), columns=_along(0))
_add("L2Loss", lambda m: m.op(m.x([-1], -0.5, 0.5)))
_add("BiasAddGrad", lambda m: m.op(m.x([-1, 24])))
_add("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", _segments(True, 24))
_add("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
     _segments(False, 24))
_add("SegmentSum", scalars=_segments(True, 1))
_add("UnsortedSegmentSum", scalars=_segments(False, 1))
# TensorFlow leaves the order of equal elements open, so only the values are fetched.
_add("TopKV2", lambda m: m.op(m.x([4, -1], -9999, 9999), 5)[0])
_add("TopKV2", whole_rows=lambda m: m.op(m.x([-1, 200], -9999, 9999), 200)[0])
_add("InTopK InTopKV2", lambda m: m.op(m.x([-1, 100], dtype="float32"),
                                       m.x(m.shape(-1, 100)[:1], 0, 99), 5))
_add("Bincount DenseBincount",
     weighted=lambda m: m.op(m.indices([-1], 256), 256, m.x()),
     counted=lambda m: m.op(m.indices([-1], 256), 256, m.typed([])))
