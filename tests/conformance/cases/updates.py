"""Ops that update rows, join, copy, find distinct slices, and translate layouts."""

from itertools import product

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import gen_debug_ops

from conformance.dtypes import ANY, FLOATS, bf16, c64, c128, f16, f32, f64, i8, i32, i64, string, u8

raw = tf.raw_ops


def record(c):
    for part in [_rows, _sources, _distinct, _conditions, _formats]:
        part(c)


def _rows(c):
    def update(op, dtype, shape, rows):
        # TensorFlow writes over its input, which must therefore not be the feed.
        c.graph(op, lambda x, i, v: getattr(raw, op)(x=raw.DeepCopy(x=x), i=i, v=v),
                c.x(shape, dtype), c.feed(rows, i32), c.x([len(rows), *shape[1:]], dtype))

    for dtype in [*ANY, c128]:
        update("InplaceUpdate", dtype, [5, 3], [3, 0, 3])
    for op, dtype in product(["InplaceAdd", "InplaceSub"], [f32, f64, bf16, i64, u8, c64, c128]):
        update(op, dtype, [4, 2, 3], [2, 0])
    for op in ["InplaceUpdate", "InplaceAdd", "InplaceSub"]:
        update(op, f32, [3], [-1, 7, 1, -2**31])
        update(op, i32, [4, 2], [])
        update(op, i32, [0, 2], [1])
        update(op, i32, [7], c.array([600], i32, 0, 6))
        c.bad(op, "[2,3]", "[2,4]", x=c.x([5, 3]), i=[0, 1], v=c.x([2, 4]))
    c.bad("InplaceAdd", "i must", x=c.x([5, 3]), i=c.feed(0, i32), v=c.x([1, 3]))
    for dtype in [f32, f64, i32, bool, c128]:
        c.op("ScatterNdNonAliasingAdd", input=c.x([4, 3], dtype), indices=c.feed([[1], [3], [1]]),
             updates=c.x([3, 3], dtype))
    c.bad("ScatterNdNonAliasingAdd", "4", input=c.x([4]), indices=c.feed([[4]]), updates=c.x([1]))


def _sources(c):
    for dtype in [*ANY, c128]:
        c.op("Empty", shape=c.p([2, 3]), dtype=dtype, init=True)
        c.graph("parallel_stack", lambda *xs: tf.parallel_stack(xs), c.x([2], dtype),
                c.x([2], dtype), declared="static")
        c.op("GuaranteeConst", input=c.x([2], dtype))
    c.op("Empty", shape=c.p([]), dtype=f32, init=True)
    c.op("Empty", shape=c.p([0, 2]), dtype=f32)
    c.bad("Empty", "-1", shape=c.feed([-1], i32), dtype=f32)
    c.graph("copies", lambda x: gen_debug_ops.copy_host(gen_debug_ops.copy(x)), c.x([3]))
    c.graph("timestamp", lambda: (tf.timestamp() > 1.7e9) & (tf.timestamp() < 1e11))
    for dtype in FLOATS:
        c.op("CheckNumericsV2", tensor=c.x([5], dtype), message="checked")
    c.bad("CheckNumericsV2", "checked", "inf", tensor=c.feed([1, -np.inf], f32), message="checked")
    for dtype in [f32, string]:
        c.op("Reverse", tensor=c.x([], dtype), dims=np.zeros(0, bool))
        c.op("Reverse", tensor=c.x([], dtype), dims=c.x([0], bool))
        c.op("ReverseV2", tensor=c.x([], dtype), axis=np.zeros(0, i32))
        c.op("ReverseV2", tensor=c.x([], dtype), axis=c.feed([0], i32))


def _distinct(c):
    for op, dtype in product(["UniqueV2", "UniqueWithCountsV2"], [f32, f64, i32, i8, bool, string]):
        shape = c.shape(c.int(2, 3), 1, 2)
        axis = c.int(-len(shape), len(shape) - 1)
        shape[axis] = 12
        values = c.array(shape, dtype, 0, 1.9)
        values = np.floor(values) if dtype in FLOATS else values
        c.op(op, x=c.feed(values), axis=c.p([axis], c.pick([i32, i64])), out_idx=c.pick([i32, i64]))
    for shape, axis in [([9], []), ([9], [0]), ([1, 9], [1]), ([3, 0], [0]), ([3, 0], [1]),
                        ([0], []), ([700, 2], [0])]:
        c.op("UniqueWithCountsV2", x=c.x(shape, i64, 0, 3), axis=c.p(axis))
    odd = [[0, 1], [np.nan, 1], [-0.0, 1], [np.nan, 1]]
    c.op("UniqueWithCountsV2", x=c.feed(odd, f32), axis=[0])
    c.op("UniqueV2", x=c.feed([[1, 2], [1, 2], [2, 1]], f16), axis=[0])
    c.bad("UniqueV2", "axis", "[2]", x=c.x([2, 2]), axis=c.feed([0, 1], i32))
    c.bad("UniqueV2", "axis", "2", x=c.x([2, 2]), axis=c.feed([2], i32))
    c.bad("UniqueV2", "[2,2]", x=c.x([2, 2]), axis=c.feed([], i32))


def _conditions(c):
    for dtype, value in product([f32, f64, i64, u8, bool], [0, 1]):
        c.op("ToBool", input=c.feed(value, dtype))
    for value, dtype in [(-0.0, f32), (np.nan, f64), (256, i32), (b"", string),
                         (b"0", string), ([], f32), ([0], i32), ([[]], string), ([b""], string)]:
        c.op("ToBool", input=c.feed(value, dtype))
    for names in [["CPU", "GPU"], ["GPU", "TPU", "CPU"], ["GPU"], []]:
        c.op("DeviceIndex", device_names=names)


def _formats(c):
    pairs = [("NHWC", "NCHW"), ("NCHW", "NWHC"), ("HWNC", "NHWC"), ("NDHWC", "NCWDH")]
    for (source, target), dtype in product(pairs, [i32, i64]):
        formats, rank = dict(src_format=source, dst_format=target), len(source)
        for shape in [[rank], [rank - 2], [rank, 2], [rank - 2, 2]]:
            c.op("DataFormatVecPermute", x=c.x(shape, dtype, 0, 99), **formats)
        c.op("DataFormatDimMap", x=c.feed(np.arange(-12, 12).reshape(2, -1), dtype), **formats)
    c.op("DataFormatDimMap", x=c.feed(-1, i32))
    c.bad("DataFormatVecPermute", "[3]", x=c.x([3], i32))
    c.bad("DataFormatVecPermute", "[4,3]", x=c.x([4, 3], i32))
    c.bad("DataFormatVecPermute", "1234", x=c.x([2], i32), src_format="1234", dst_format="4321")
    c.bad("DataFormatDimMap", "NHWW", x=c.x([2], i32), src_format="NHWW", dst_format="NWWH")
