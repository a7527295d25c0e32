"""Empty tensors, high ranks, rare types, extreme values and old versions of ops."""

from itertools import product

import numpy as np

from conformance.dtypes import bf16, c64, f16, f32, i8, i16, i32, i64, u16, u32, u64
from conformance.recorder import Feed


def record(c):
    _empty_tensors(c)
    _high_ranks(c)
    _rare_types(c)
    _extreme_values(c)
    _small_convolutions(c)
    _old_ops(c)


def _empty_tensors(c):
    for shape in [[0, 3], [3, 0]]:
        x = c.x(shape)
        for op in ["Exp", "Neg", "IsNan", "ZerosLike"]:
            c.op(op, x=x)
        for op, axis in product(["Sum", "Prod", "Max", "Mean"], [0, 1]):
            c.op(op, input=x, axis=c.p(axis))
        c.op("Cast", x=x, DstT=i32)
        c.op("Transpose", x=x, perm=c.p([1, 0]))
        c.op("Tile", input=x, multiples=c.p([2, 2]))
        c.op("Pad", input=x, paddings=c.p([[1, 0], [1, 1]]))
        c.op("ConcatV2", values=[x, x], axis=c.p(1))
        c.op("ReverseV2", tensor=x, axis=c.p([0, 1]))
        c.op("Cumsum", x=x, axis=c.p(1))
        c.op("LogSoftmax", logits=x)
        c.op("Where", condition=x)
        c.op("SelectV2", condition=c.x([], bool), t=x, e=c.x([]))
        c.op("MatrixBandPart", input=x, num_lower=c.p(0), num_upper=c.p(0))
        c.op("BatchMatMulV2", x=c.x([2, *shape]), y=c.x([shape[1], 4]))
    c.op("Unique", x=c.x([0]))
    c.op("OneHot", indices=c.x([0], i32), depth=c.p(3), on_value=f32(1), off_value=f32(0))
    c.op("UnsortedSegmentSum", data=c.x([0, 2]), segment_ids=c.x([0], i32), num_segments=c.p(2))
    c.op("MaxPool", input=c.x([0, 4, 4, 2]), ksize=[1, 2, 2, 1], strides=[1] * 4, padding="SAME")


def _high_ranks(c):
    x = c.x([2, 1, 3, 1, 2, 2, 3])
    c.op("AddV2", x=c.x([2, 1, 3, 1, 2]), y=c.x([1, 3, 1, 2, 1]))
    c.op("Sum", input=x, axis=c.p([0, 4, 6]))
    c.op("ArgMax", input=x, dimension=c.p(2))
    c.op("Tile", input=x, multiples=c.p([1, 2, 1, 2, 1, 1, 2]))
    c.op("ReverseV2", tensor=x, axis=c.p([0, 2, 5]))
    c.op("Roll", input=x, shift=c.p([1, -4, 2]), axis=c.p([2, 6, 2]))
    c.graph("StridedSlice", lambda x: x[::-1, ..., 1:, None, ::2], x)


def _rare_types(c):
    for dtype in [i8, i16, u16, u32, u64]:
        x, y = c.x([3, 21], dtype, -9, 9), c.x([21], dtype, 1, 9)
        for op in ["AddV2", "Sub", "Mul", "Maximum", "FloorDiv", "FloorMod", "Less", "BitwiseXor"]:
            c.op(op, x=x, y=y)
        for op in ["Sum", "Max"]:
            c.op(op, input=x, axis=c.p(c.int(0, 1)))
    for op in ["AddV2", "Sub", "Mul", "RealDiv", "Equal"]:
        c.op(op, x=c.x([3, 5], c64), y=c.x([5], c64))
    for dtype in [f16, bf16]:
        c.op("Softmax", logits=c.x([3, 20], dtype), _slack=2)
        c.op("BiasAdd", value=c.x([3, 20], dtype), bias=c.x([20], dtype))
        c.op("Max", input=c.x([3, 20], dtype), axis=c.p(1))


def _extreme_values(c):
    for dtype in [i8, i32, i64]:
        ends = np.array([np.iinfo(dtype).min, -1, 0, 1, np.iinfo(dtype).max], dtype)
        for op in ["AddV2", "Sub", "Mul", "Minimum", "GreaterEqual"]:
            c.op(op, x=Feed(ends[:, None]), y=Feed(ends))
        for op in ["Neg", "Abs", "Sign"]:
            c.op(op, x=Feed(ends))
        c.op("Cast", x=Feed(ends), DstT=f32)
    c.op("Cast", x=c.feed([1e-8, 65504, 65520, np.inf, np.nan, 2049, 2051], f32), DstT=f16)
    c.op("Cast", x=c.feed([0, -0.0, 0.25, np.nan, -np.inf], f32), DstT=bool)
    c.op("ArgMax", input=c.feed([[1, 7, 7, 2], [3, 3, 3, 3]], f32), dimension=c.p(1))
    c.op("TopKV2", input=c.feed([2, 5, 2, 5, -np.inf, np.inf], f32), k=c.p(5))
    c.op("Softmax", logits=c.feed([[3e38, 0, -3e38], [88, 89, 90]], f32))
    begin, end = c.p([-(2**62)], i64), c.p([2**62], i64)
    c.op("StridedSlice", input=c.x([5]), begin=begin, end=end, strides=c.p([2], i64))


def _small_convolutions(c):
    """Small enough to be recorded, which most of the nn family's are not."""
    for side, (stride, rate), padding in product(
        [1, 2, 3, 5], [(1, 1), (2, 1), (1, 2)], ["SAME", "VALID"]
    ):
        depth = c.pick([1, 3, 9])
        image = c.x([1, 9, c.int(9, 11), depth])
        window = dict(strides=[1, stride, stride, 1], dilations=[1, rate, rate, 1], padding=padding)
        weights = c.array([side, side, depth, c.int(1, 7)], f32, -1, 1)
        c.op("Conv2D", input=image, filter=weights, _slack=5, **window)
        if rate == 1:
            c.op("DepthwiseConv2dNative", input=image, filter=weights[..., :1], **window)


def _old_ops(c):
    c.op("SpaceToBatch", input=c.x([2, 3, 4, 2]), paddings=c.p([[1, 0], [1, 1]]), block_size=2)
    c.op("BatchToSpace", input=c.x([8, 2, 3, 2]), crops=c.p([[1, 0], [0, 2]]), block_size=2)
    c.op("InTopK", predictions=c.x([9, 6]), targets=c.x([9], i32, 0, 5), k=2)

    # TensorFlow no longer builds these.
    x = np.array([3, 9, 5], f32)
    source = """node { name: "x" op: "PlaceholderV2" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "shape" value { shape { dim { size: 3 } } } } }"""
    top = """node { name: "y" op: "TopK" input: "x" attr { key: "T" value { type: DT_FLOAT } }
        attr { key: "k" value { i: 2 } } }"""
    c.text("TopK", source + top, ["y", "y:1"], [np.array([9, 5], f32), np.array([1, 2], i32)], x=x)
