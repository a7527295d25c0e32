"""Ops that move, make or select elements."""

import numpy as np

from conformance.dtypes import ANY, c64, f32, f64, i16, i32, i64, string, u8
from conformance.recorder import Feed


def record(c):
    for dtype in ANY:
        _shapes(c, dtype)
        _cuts(c, dtype)
        _gathers(c, dtype)
    for _ in range(90):
        _strided_slice(c)
    for dtype in [f32, i32, f64, i64]:
        _makers(c, dtype)
        _scatters(c, dtype)
        _diagonals(c, dtype)
        _blocks(c, dtype)
    _others(c)
    _mistakes(c)


def _shapes(c, dtype):
    rank, index = c.int(1, 5), c.pick([i32, i64])
    x, axis = c.x(c.shape(rank), dtype), c.int(-rank, rank - 1)
    c.op("Shape", input=x, out_type=index)
    c.op("ShapeN", input=[x, c.x([], dtype)], out_type=index)
    c.op("Size", input=x, out_type=index)
    c.op("Rank", input=x)
    c.op("ExpandDims", input=x, axis=c.p(axis, index))
    c.op("Squeeze", input=c.x([1, 3, 1, 2, 1], dtype), axis=c.pick([[], [0], [-1, 2]]))
    c.op("Transpose", x=x, perm=c.p(c.rng.permutation(rank), index))
    c.op("Transpose", x=c.x([2, c.int(30, 70), c.int(30, 70)], dtype), perm=c.p([0, 2, 1]))
    c.op("Tile", input=x, multiples=c.p(c.array([rank], i32, 0, 3), index))
    c.op("BroadcastTo", input=c.x([3, 1], dtype), shape=c.p([2, 3, 4], index))
    c.op("ReverseV2", tensor=x, axis=c.p([axis], index))
    c.op("Reverse", tensor=x, dims=c.array([rank], bool))
    c.op("Roll", input=x, shift=c.p([c.int(-7, 7)]), axis=c.p([axis]))
    c.op(
        "ReverseSequence", input=c.x([3, 5, 2], dtype), seq_lengths=c.x([3], index, 0, 5), seq_dim=1
    )
    for op in ["ZerosLike", "OnesLike"]:
        c.op(op, x=x)
    for op in ["StopGradient", "PreventGradient", "Snapshot"]:
        c.op(op, input=x)
    c.op("Fill", dims=c.p(c.shape(c.int(0, 3), 0), index), value=c.x([], dtype))


def _cuts(c, dtype):
    rank, index = c.int(1, 4), c.pick([i32, i64])
    shape, axis = c.shape(rank, 2), c.int(-rank, rank - 1)

    def along(n):
        return c.x([n if i == axis % rank else d for i, d in enumerate(shape)], dtype)

    c.op("ConcatV2", values=[along(2), along(0), along(3)], axis=c.p(axis, index))
    c.op("Concat", concat_dim=c.p(axis % rank), values=[along(1), along(4)])
    c.op("Split", axis=c.p(axis), value=along(6), num_split=c.pick([1, 2, 3]))
    c.op(
        "SplitV", value=along(7), size_splits=c.p([2, -1, 0, 1], index), axis=c.p(axis), num_split=4
    )
    c.op(
        "Slice",
        input=c.x(shape, dtype),
        begin=c.p(c.array([rank], i32, 0, 1), index),
        size=c.p([c.pick([-1, 1]) for _ in shape], index),
    )
    pads = c.array([rank, 2], i32, 0, 1)
    c.op("Pad", input=c.x(shape, dtype), paddings=c.p(pads * 2, index))
    c.op(
        "PadV2", input=c.x(shape, dtype), paddings=c.p(pads, index), constant_values=c.x([], dtype)
    )
    c.op(
        "MirrorPad",
        input=c.x(shape, dtype),
        paddings=c.p(pads, index),
        mode=c.pick(["REFLECT", "SYMMETRIC"]),
    )


def _gathers(c, dtype):
    index = c.pick([i32, i64])
    params = c.x([4, 4, 4, c.int(1, 3)], dtype)
    c.op("Gather", params=params, indices=c.x(c.shape(c.int(0, 2)), index, 0, 3))
    c.op(
        "GatherV2",
        params=params,
        indices=c.x(c.shape(c.int(0, 2), 0), index, 0, 3),
        axis=c.p(c.pick([0, 1, -2])),
    )
    c.op(
        "GatherV2",
        params=params,
        indices=c.x([4, 2], index, 0, 3),
        axis=np.int32(c.int(1, 2)),
        batch_dims=c.pick([1, -1]),
    )
    c.op("GatherNd", params=params, indices=c.x([*c.shape(c.int(0, 2)), c.int(1, 3)], index, 0, 3))
    c.op(
        "Select",
        condition=c.x(c.pick([[], [3], [3, 4]]), bool),
        x=c.x([3, 4], dtype),
        y=c.x([3, 4], dtype),
    )
    c.op(
        "SelectV2",
        condition=c.x([2, 1, 4], bool),
        t=c.x([3, 1], dtype),
        e=c.x(c.pick([[], [4]]), dtype),
    )
    c.op(
        "DynamicPartition",
        data=c.x([7, 2], dtype),
        partitions=c.x([7], i32, 0, 2),
        num_partitions=4,
    )
    c.op(
        "ParallelDynamicStitch",
        indices=[c.p([2, 0]), c.p([1])],
        data=[c.x([2, 2], dtype), c.x([1, 2], dtype)],
    )
    c.op("Where", condition=c.x(c.shape(c.int(1, 3)), dtype))
    c.op("Unique", x=c.x([12], dtype), out_idx=index)
    c.op("UniqueWithCounts", x=c.x([12], dtype), out_idx=index)
    c.op("ListDiff", x=c.x([9], dtype), y=c.x([2], dtype))
    c.op(
        "OneHot",
        indices=c.x([2, 3], c.pick([i32, i64, u8]), -1, 5),
        depth=c.p(5),
        on_value=c.x([], dtype),
        off_value=c.x([], dtype),
        axis=c.int(-1, 2),
    )


def _strided_slice(c):
    shape = c.shape(c.int(1, 4), 1, 6)
    items, ellipsis = [], False
    sliced = c.int(1, len(shape))
    for size in shape[:sliced]:
        kind = c.pick(["range", "range", "range", "index", "new", "..."])

        def end():
            return c.pick([None, c.int(-size - 2, size + 2)])

        if kind == "..." and not ellipsis:
            ellipsis = True
            items.append(Ellipsis)
        elif kind == "index":
            items.append(c.pick([0, -1]))
        else:
            items.append(
                None if kind == "new" else slice(end(), end(), c.pick([1, 1, 2, -1, -2, 3]))
            )
    c.graph(
        "StridedSlice",
        lambda x: x[tuple(items)],
        c.x(shape, c.pick([f32, f32, i32, u8, string, i64])),
    )


def _makers(c, dtype):
    for start, limit, delta in [(0, 7, 1), (3, 18, 4), (5, -5, -3), (2, 2, 1)]:
        c.op("Range", start=c.p(start, dtype), limit=c.p(limit, dtype), delta=c.p(delta, dtype))
    c.op("LinSpace", start=c.x([], dtype), stop=c.x([], dtype), num=c.p(c.int(1, 9)))
    rows = np.sort(c.array([2, 9], dtype, -5, 5))
    for op in ["LowerBound", "UpperBound"]:
        c.op(op, sorted_inputs=Feed(rows), values=c.x([2, 4], dtype, -6, 6))


def _scatters(c, dtype):
    distinct = Feed(c.rng.permutation(5)[:3].reshape(3, 1).astype(c.pick([i32, i64])))
    c.op(
        "ScatterNd",
        indices=c.x([6, 2], i32, 0, 2),
        updates=c.x([6, 2], dtype),
        shape=c.p([3, 4, 2]),
    )
    c.op(
        "TensorScatterUpdate",
        tensor=c.x([5, 2], dtype),
        indices=distinct,
        updates=c.x([3, 2], dtype),
    )
    for op in ["TensorScatterAdd", "TensorScatterSub", "TensorScatterMin", "TensorScatterMax"]:
        c.op(
            op,
            tensor=c.x([5, 2], dtype),
            indices=c.x([7, 1], i32, 0, 4),
            updates=c.x([7, 2], dtype),
        )
    window = dict(begin=c.p([1, 4]), end=c.p([4, 0]), strides=c.p([2, -2]))
    c.op("TensorStridedSliceUpdate", input=c.x([5, 5], dtype), value=c.x([2, 2], dtype), **window)


def _diagonals(c, dtype):
    c.op("Diag", diagonal=c.x(c.shape(c.int(1, 2)), dtype))
    c.op("DiagPart", input=c.x([3, 2, 3, 2], dtype))
    matrix, pad = c.x([2, 4, 5], dtype), c.array([], dtype)
    c.op("MatrixDiagPart", input=matrix)
    c.op("MatrixSetDiag", input=matrix, diagonal=c.x([2, 4], dtype))
    c.op(
        "MatrixBandPart",
        input=matrix,
        num_lower=c.p(c.int(-1, 2), i64),
        num_upper=c.p(c.int(-1, 2), i64),
    )
    for k, band in [(0, [2, 4]), (2, [2, 3]), (-1, [2, 3]), ([-1, 2], [2, 4, 4])]:
        align = c.pick(["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
        for version, attrs in [("V2", {}), ("V3", {"align": align})]:
            rows, cols = c.pick([(-1, -1), (4, 5)])
            c.op(
                "MatrixDiag" + version,
                diagonal=c.x(band, dtype),
                k=c.p(k),
                num_rows=np.int32(rows),
                num_cols=np.int32(cols),
                padding_value=pad,
                **attrs,
            )
            c.op("MatrixDiagPart" + version, input=matrix, k=c.p(k), padding_value=pad, **attrs)
            c.op(
                "MatrixSetDiag" + version,
                input=matrix,
                diagonal=c.x(band, dtype),
                k=c.p(k),
                **attrs,
            )


def _blocks(c, dtype):
    c.op(
        "SpaceToBatchND",
        input=c.x([2, 5, 7, 3], dtype),
        block_shape=c.p([2, 3]),
        paddings=c.p([[1, 0], [0, 2]]),
    )
    c.op(
        "BatchToSpaceND",
        input=c.x([12, 3, 3, 2], dtype),
        block_shape=c.p([2, 3]),
        crops=c.p([[1, 0], [0, 2]]),
    )
    c.op("SpaceToDepth", input=c.x([2, 4, 6, 3], dtype), block_size=2)
    c.op("DepthToSpace", input=c.x([2, 2, 3, 18], dtype), block_size=3)
    c.op(
        "ExtractImagePatches",
        images=c.x([2, 7, 8, 2], dtype),
        ksizes=[1, 3, 2, 1],
        strides=[1, 2, 2, 1],
        rates=[1, 1, c.int(1, 2), 1],
        padding=c.pick(["SAME", "VALID"]),
    )


def _others(c):
    for source, target, shape in [
        (f32, i32, [3]),
        (f32, u8, [2, 3]),
        (u8, i32, [3, 4]),
        (i64, i16, []),
    ]:
        c.op("Bitcast", input=c.x(shape, source), type=target)
    c.op("InvertPermutation", x=Feed(c.rng.permutation(7).astype(i32)))
    c.op("ConjugateTranspose", x=c.x([2, 3], c64), perm=c.p([1, 0]))
    c.op("BroadcastArgs", s0=c.p([3, 1, 5]), s1=c.feed([4, 1], i32))
    c.op("UnravelIndex", indices=c.x([5], i32, 0, 23), dims=c.p([2, 3, 4]))
    c.op("EnsureShape", input=c.x([2, 3]), shape=[None, 3])
    c.op("CheckNumerics", tensor=c.x([5]), message="layer one")
    c.op("Range", start=c.p(0.5, f32), limit=c.p(2.1, f32), delta=c.p(0.25, f32))
    c.op("Transpose", x=c.x([2, 1, 3, 2, 2, 1, 2]), perm=c.p(c.rng.permutation(7)))


def _mistakes(c):
    def ints(*values):
        return c.feed(values, i32)

    c.bad("GatherV2", "7", params=c.x([4, 2]), indices=ints(1, 7), axis=np.int32(0))
    c.bad("GatherNd", "GatherNd", params=c.x([4, 2]), indices=c.feed([[1, 2]], i32))
    c.bad("ScatterNd", "ScatterNd", indices=c.feed([[9]], i32), updates=c.x([1]), shape=ints(3))
    c.bad("ConcatV2", "[2,3]", "[3,4]", values=[c.x([2, 3]), c.x([3, 4])], axis=np.int32(0))
    c.bad("Transpose", "Transpose", x=c.x([2, 3]), perm=ints(0, 0))
    c.bad("Slice", "Slice", input=c.x([4]), begin=ints(3), size=ints(2))
    c.bad(
        "StridedSlice", "StridedSlice", input=c.x([4]), begin=ints(0), end=ints(4), strides=ints(0)
    )
    c.bad(
        "StridedSlice",
        "9",
        input=c.x([4]),
        begin=ints(9),
        end=ints(10),
        strides=ints(1),
        shrink_axis_mask=1,
    )
    c.bad("Split", "Split", axis=np.int32(0), value=c.x([5]), num_split=2)
    c.bad("Squeeze", "Squeeze", input=c.x([2, 1]), axis=[0])
    c.bad("Fill", "-2", dims=ints(3, -2), value=c.x([]))
    c.bad("Pad", "Pad", input=c.x([3]), paddings=c.feed([[-1, 0]], i32))
    c.bad("Tile", "Tile", input=c.x([3, 2]), multiples=ints(2))
    c.bad("Range", "Range", start=c.feed(0, i32), limit=c.feed(5, i32), delta=c.feed(0, i32))
    c.bad("DynamicPartition", "5", data=c.x([2]), partitions=ints(0, 5), num_partitions=2)
    c.bad("BroadcastTo", "BroadcastTo", input=c.x([3]), shape=ints(2, 4))
    c.bad("EnsureShape", "[2,4]", input=c.x([2, 4]), shape=[None, 3])
    c.bad("CheckNumerics", "layer one", tensor=c.feed([1, np.nan], f32), message="layer one")
