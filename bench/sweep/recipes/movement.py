"""Ops that move elements: by a fixed rule, or where indices say."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family

if TYPE_CHECKING:
    from sweep.maker import Maker

MOVEMENT, INDEXING = Family("move"), Family("index")
_MATRIX, _IMAGE, _SQUARES = [-1, -1], [1, -1, -1, 4], [-1, 16, 16]
_BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]
ROW = 24  # The elements that one index stands for.


def _side(m: Maker) -> int:
    return m.shape(*_MATRIX)[0]


def _every_other_row(m: Maker) -> list[list[int]]:
    """The begin, end and strides of a slice of a matrix."""
    return [[0, 1], [_side(m), _side(m)], [2, 1]]


def _slice(m: Maker) -> Any:
    return m.x([_side(m) // 2, _side(m) - 1])


def rows(m: Maker) -> int:
    return m.shape(-1, ROW)[0]


def scattered_rows(m: Maker) -> tuple[Any, Any]:
    """Indices of half the rows, none of them twice, and values that any op may apply to them."""
    count = rows(m) // 2
    indices = m.rng.permutation(rows(m))[:count]
    values = m.array([count, ROW]) if m.dtype in ("string", "bool") else m.near_one([count, ROW])
    return m.feed(indices[:, None] if "Nd" in m.op_name or "Tensor" in m.op_name else indices,
                  "int32"), m.feed(values)


def _stitch(m: Maker) -> Any:
    halves = m.rng.permutation(rows(m)).reshape(2, -1)
    return m.op([m.feed(half, "int32") for half in halves],
                [m.x([len(half), ROW]) for half in halves])


def _search(m: Maker) -> Any:
    ordered = sorted(m.array([200], -999, 999))
    return m.op(m.feed([ordered], m.dtype), m.x([1, -1], -999, 999))


_add = MOVEMENT.add
_add("Transpose", matrix=lambda m: m.op(m.x(_MATRIX), [1, 0]),
     channels=lambda m: m.op(m.x(_IMAGE), [0, 3, 1, 2]))
_add("ConjugateTranspose", lambda m: m.op(m.x(_MATRIX), [1, 0]))
_add("Concat", lambda m: m.op(1, [m.x([-1, ROW]), m.x([-1, ROW])]))
_add("ConcatV2", lambda m: m.op([m.x([-1, ROW]), m.x([-1, ROW])], 1))
_add("Pack", first=lambda m: m.op([m.x(), m.x()]), last=lambda m: m.op([m.x(), m.x()], axis=1))
_add("Split", lambda m: m.op(1, m.x([-1, 2 * ROW]), 2))
_add("SplitV", lambda m: m.op(m.x([-1, 2 * ROW]), [8, -1], 1, 2))
_add("Unpack", first=lambda m: m.op(m.x([4, -1]), 4), last=lambda m: m.op(m.x([-1, 4]), 4, axis=1))
_add("Slice", lambda m: m.op(m.x(_MATRIX), [1, 1], [-1, -1]))
_add("StridedSlice", rows=lambda m: m.op(m.x(_MATRIX), *_every_other_row(m)),
     elements=lambda m: m.op(m.x(), [0], [m.n], [2]))
_add("StridedSliceGrad", lambda m: m.op(m.shape(*_MATRIX), *_every_other_row(m), _slice(m)))
_add("TensorStridedSliceUpdate", lambda m: m.op(m.x(_MATRIX), *_every_other_row(m), _slice(m)))
_add("Pad", lambda m: m.op(m.x(_IMAGE), _BORDER))
_add("PadV2", lambda m: m.op(m.x(_IMAGE), _BORDER, m.array([])))
_add("MirrorPad MirrorPadGrad", lambda m: m.op(m.x(_IMAGE), _BORDER, "REFLECT"))
_add("Tile", lambda m: m.op(m.x([rows(m) // 4, 1, ROW]), [1, 4, 1]))
_add("BroadcastTo", lambda m: m.op(m.x([_side(m), 1]), m.shape(*_MATRIX)))
_add("Fill", lambda m: m.op([m.n], m.x([])))
_add("Reverse", lambda m: m.op(m.x(_MATRIX), [True, False]))
_add("ReverseV2", lambda m: m.op(m.x(_MATRIX), [1]))
_add("ReverseSequence", lambda m: m.op(m.x([-1, 16, 8]), m.indices(m.shape(-1, 128)[:1], 17), 1))
_add("Roll", lambda m: m.op(m.x(_MATRIX), 3, 1))
_add("DepthToSpace SpaceToDepth", lambda m: m.op(m.x([1, -1, -1, 16]), 2))
_add("SpaceToBatch BatchToSpace", lambda m: m.op(m.x([4, -1, -1, 16]), [[0, 0]] * 2, 2))
_add("SpaceToBatchND BatchToSpaceND", lambda m: m.op(m.x([4, -1, -1, 16]), [2, 2], [[0, 0]] * 2))
_add("ExtractImagePatches",
     lambda m: m.op(m.x(_IMAGE), [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"))
_add("Diag", lambda m: m.op(m.x([_side(m)])))
_add("DiagPart", lambda m: m.op(m.x(_MATRIX)))
_add("MatrixBandPart", lambda m: m.op(m.x(_SQUARES), -1, 0))
_add("MatrixDiag", lambda m: m.op(m.x(m.shape(*_SQUARES)[:2])))
_add("MatrixDiagV2 MatrixDiagV3",
     lambda m: m.op(m.x(m.shape(*_SQUARES)[:2]), 0, -1, -1, m.array([])))
_add("MatrixDiagPart", lambda m: m.op(m.x(_SQUARES)))
_add("MatrixDiagPartV2 MatrixDiagPartV3", lambda m: m.op(m.x(_SQUARES), [-1, 1], m.array([])))
_add("MatrixSetDiag", lambda m: m.op(m.x(_SQUARES), m.x(m.shape(*_SQUARES)[:2])))
_add("MatrixSetDiagV2 MatrixSetDiagV3",
     lambda m: m.op(m.x(_SQUARES), m.x(m.shape(*_SQUARES)[:2]), 0))
_add("LinSpace", lambda m: m.op(m.x([], 0, 1), m.x([], 2, 3), m.n))
_add("Range", lambda m: m.op(m.x([], 0, 0), m.typed(min(m.n, float(m.tf.as_dtype(m.dtype).max))),
                             m.typed(1)), types="Tidx")

_add = INDEXING.add
_add("Gather", lambda m: m.op(m.x([-1, ROW]), m.indices([rows(m)], rows(m))))
_add("GatherV2", rows=lambda m: m.op(m.x([-1, ROW]), m.indices([rows(m)], rows(m)), 0),
     elements=lambda m: m.op(m.x(_MATRIX), m.indices([_side(m)], _side(m)), 1))
_add("GatherNd", lambda m: m.op(m.x(_MATRIX), m.indices([-1, 2], _side(m))))
_add("ScatterNd", lambda m: m.op(*scattered_rows(m), [rows(m), ROW]))
_add("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
     lambda m: m.op(m.x([-1, ROW]), *scattered_rows(m)))
_add("OneHot", lambda m: m.op(m.indices([rows(m)], ROW), ROW, m.array([]), m.array([])))
_add("DynamicPartition", lambda m: m.op(m.x([-1, ROW]), m.indices([rows(m)], 4), 4))
_add("DynamicStitch ParallelDynamicStitch", _stitch)
_add("Where", lambda m: m.op(m.x(_MATRIX, 0, 1)))
_add("Unique UniqueWithCounts", lambda m: m.op(m.x([-1], 0, m.n // 8)))
_add("ListDiff", lambda m: m.op(m.x([-1], 0, m.n // 4), m.x([m.n // 8], 0, m.n // 4)))
_add("LowerBound UpperBound", _search)
_add("InvertPermutation", lambda m: m.op(m.distinct_indices(m.n, m.n, m.dtype)))
_add("UnravelIndex", lambda m: m.op(m.x([-1], 0, 9999), m.typed([10, 20, 50])), types="Tidx")
