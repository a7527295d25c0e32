"""Cases of element-wise operators, reductions, movement and indexing."""

import numpy as np
from numpy import float32 as f32, int8 as i8, int16 as i16, int32 as i32, int64 as i64, uint8 as u8

from conformance.tflite.files import Tensor, options
from conformance.tflite.recorder import Recorder, const, fed, like


def _unary(c: Recorder) -> None:
    for name in ("ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 "
                 "RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE LOG_SOFTMAX").split():
        c.op(name, [c.x(2, 7, low=-8, high=8)])
    for name in ["LOG", "RSQRT", "SQRT"]:
        c.op(name, [c.x(9, low=0.1)])
    for name in ["ABS", "ELU", "EXP", "HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1"]:
        c.op(name, [c.q(20)], Tensor(i8, scale=0.02, zero=-20))
    c.op("LOGISTIC", [c.q(20, dtype=u8)], Tensor(u8, scale=1 / 256))
    c.op("TANH", [c.q(20)], Tensor(i8, scale=1 / 128))
    c.op("TANH", [c.q(20, dtype=i16)], Tensor(i16, scale=2**-15), steps=8)
    for x in [c.x(9), c.q(9)]:
        c.op("LEAKY_RELU", [x], options=options("LeakyRelu", alpha=1.5))
        for approximate in [False, True]:
            c.op("GELU", [x], options=options("Gelu", approximate=approximate))
    c.op("LOGICAL_NOT", [c.x(5, dtype=bool)])
    for name in ["COMPLEX_ABS", "IMAG", "REAL"]:
        c.op(name, [fed([3 + 4j, -1j], np.complex64)], f32)
        c.op(name, [fed([3 + 4j, -1j], np.complex128)], np.float64)


def _binary(c: Recorder) -> None:
    for activation, name in enumerate(["DIV", "ADD", "SUB", "MUL"]):
        fused = options(name.title(), fusedActivationFunction=activation)
        c.op(name, [c.x(2, 3, high=5), c.x(3, low=0.5)], options=fused, is_old=True)
        c.op(name, [c.x(8, dtype=i32, low=-9, high=9), const([2])], options=fused)
        for dtype in [i8, u8, i16] if name != "DIV" else []:
            x = c.q(2, 9, dtype=dtype)
            c.op(name, [x, c.q(9, dtype=dtype, scale=x.scale / 3)], options=fused)
    for name in ["ATAN2", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        c.op(name, [c.x(7), c.x(7, low=0.3)])
    for name in ["FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "RIGHT_SHIFT"]:
        c.op(name, [c.x(7, dtype=i32, low=-50, high=50), const([3])])
    for name in ["MAXIMUM", "SQUARED_DIFFERENCE"]:
        c.op(name, [c.q(9), c.q(9)])
    c.op("POW", [c.x(5, low=0.1), c.x(5)])
    c.op("ADD_N", [c.x(4), c.x(4), c.x(4)])
    c.op("PRELU", [c.x(1, 2, 2, 3), const(c.x(1, 1, 3))])
    c.op("PRELU", [c.q(1, 2, 2, 3), const(c.q(1, 1, 3))])
    for name in ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]:
        c.op(name, [c.x(9, dtype=i32), c.x(9, dtype=i32)], bool)
    c.op("LESS", [c.q(20), c.q(20, scale=0.005, zero=60)], bool)
    c.op("EQUAL", [fed([b"a", b"bc"], object), const([b"a", b"b"], object)], bool)
    for name in ["LOGICAL_AND", "LOGICAL_OR"]:
        c.op(name, [c.x(8, dtype=bool), c.x(8, dtype=bool)])
    c.op("SELECT", [c.x(4, dtype=bool), c.x(4, 2), c.x(4, 2)], f32)
    c.op("SELECT_V2", [c.x(4, dtype=bool), c.x(2, 4), c.x(1)], f32)


def _conversions(c: Recorder) -> None:
    for source, target in [(f32, i32), (i64, f32), (bool, f32), (i32, bool), (u8, i32)]:
        c.op("CAST", [c.x(6, dtype=source, low=0)], target)
    c.op("BITCAST", [c.x(3)], u8)
    for dtype in [i8, u8, i16]:
        c.op("DEQUANTIZE", [c.q(9, dtype=dtype)], f32)
        c.op("QUANTIZE", [c.x(9, low=-3, high=3)], like(c.q(dtype=dtype)))
        c.op("QUANTIZE", [c.q(9, dtype=dtype)], Tensor(i8, scale=0.011, zero=9))
    c.op("QUANTIZE", [c.q(30, dtype=i16)], Tensor(i32, scale=1.1e-8))
    c.op("DEQUANTIZE", [c.q(2, 3, 2, scale=[0.1, 0.2, 0.3], zero=[1, 2, 3], axis=1)], f32)
    c.op("QUANTIZE", [c.x(2, 3)], Tensor(i8, [2, 3], scale=[0.1, 0.03], zero=[1, -2]))
    c.op("DEQUANTIZE", [c.x(5, dtype=np.float16)], f32)
    c.op("FAKE_QUANT", [c.x(9)], options=options("FakeQuant", min=-1, max=1.5, numBits=4))
    c.op("BUCKETIZE", [c.x(9)], i32, options("Bucketize", boundaries=[-1, 0, 0.5]))


def _reductions(c: Recorder) -> None:
    for keep, name in enumerate(["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]):
        reducer = options("Reducer", keepDims=bool(keep % 2))
        c.op(name, [c.x(2, 3, 4), const([-1, 0, 2])], options=reducer)
        if name != "REDUCE_PROD":
            c.op(name, [c.q(2, 3, 4), const(1)], options=reducer)
    for name in ["REDUCE_ALL", "REDUCE_ANY"]:
        c.op(name, [c.x(6, 2, dtype=bool), fed([1])], options=options("Reducer"))
    c.op("ARG_MAX", [c.q(3, 5), const([1])], i64, options("ArgMax", outputType=4))
    c.op("ARG_MIN", [c.x(3, 5), const(0)], i32, options("ArgMin", outputType=2))
    c.op("TOPK_V2", [c.x(2, 6), const([3])], [f32, i32])
    c.op("CUMSUM", [c.x(2, 4), const(1)], options=options("Cumsum", exclusive=True))
    c.op("CUMSUM", [c.x(2, 4), const(0)], options=options("Cumsum", reverse=True))
    c.op("SEGMENT_SUM", [c.x(4, 2), fed([0, 0, 1, 2])])
    for kind in ["MAX", "MIN", "PROD", "SUM"]:
        c.op("UNSORTED_SEGMENT_" + kind, [c.x(4, 2), fed([2, 0, -1, 2]), const([3])])
    c.op("SOFTMAX", [c.x(2, 5)], options=options("Softmax", beta=0.5))
    c.op("SOFTMAX", [c.q(2, 5)], Tensor(i8, scale=1 / 256, zero=-128), options("Softmax", beta=1))
    c.op("SOFTMAX", [c.q(2, 5, dtype=u8)], Tensor(u8, scale=1 / 256), options("Softmax", beta=2))
    c.op("LOG_SOFTMAX", [c.q(2, 5)], Tensor(i8, scale=1 / 16, zero=127))
    c.op("L2_NORMALIZATION", [fed([[0, 0], [3, 4]], f32)], options=options("L2Norm"))
    c.op("L2_NORMALIZATION", [c.q(2, 5)], Tensor(i8, scale=1 / 128), options("L2Norm"))
    c.op("LOCAL_RESPONSE_NORMALIZATION", [c.x(1, 1, 2, 6)],
         options=options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.7))
    c.op("RFFT2D", [c.x(2, 3, 5), const([4, 4])], np.complex64)


def _movement(c: Recorder) -> None:
    pads = const([[0, 0], [1, 1], [2, 0], [0, 0]])
    for x in [c.x(1, 2, 4, 4), c.q(1, 2, 4, 4)]:
        c.op("PAD", [x, pads], steps=0)
        c.op("PADV2", [x, pads, const([7], x.dtype, scale=x.scale, zero=x.zero)], steps=0)
        c.op("SPACE_TO_BATCH_ND", [x, const([2, 2]), const([[1, 1], [0, 2]])], steps=0)
        c.op("TRANSPOSE", [x, const([0, 3, 1, 2])], steps=0)
        c.op("SPLIT", [const([-1]), x], [like(x), like(x)], options("Split", numSplits=2), steps=0)
    x = c.x(1, 2, 4, 4)
    for mode in [0, 1]:
        c.op("MIRROR_PAD", [x, pads], options=options("MirrorPad", mode=mode))
    c.op("RESHAPE", [x, fed([-1, 8])])
    c.op("RESHAPE", [x], options=options("Reshape", newShape=[4, -1]), is_old=True)
    c.op("RESHAPE", [c.x(1, 1)], options=options("Reshape", newShape=[0]), is_old=True)
    c.op("EXPAND_DIMS", [x, const([-1])])
    for axes in [[], [-1]]:
        c.op("SQUEEZE", [c.x(1, 3, 1)], options=options("Squeeze", squeezeDims=axes))
    c.op("CONCATENATION", [c.x(2, 1), c.x(2, 3)], options=options("Concatenation", axis=-1))
    c.op("CONCATENATION", [c.q(4, dtype=u8), c.q(5, dtype=u8, scale=0.01, zero=7)],
         options=options("Concatenation"))
    c.op("PACK", [c.x(2, 3), c.x(2, 3)], options=options("Pack", valuesCount=2, axis=1))
    for dtype in [f32, i32, i16, i8, u8, bool]:
        y = c.x(2, 3, 2, dtype=dtype, low=0, high=2 if dtype is bool else 99)
        for axis in [0, 1, 2, -2]:
            count = y.shape[axis]
            c.op("UNPACK", [y], [dtype] * count, options("Unpack", num=count, axis=axis))
        if dtype is not bool:
            c.op("MATRIX_DIAG", [y])
    c.op("MATRIX_SET_DIAG", [c.x(2, 2, 3), c.x(2, 2)])
    c.op("SPLIT_V", [x, const([1, -1]), const([2])], [f32, f32], options("SplitV", numSplits=2))
    c.op("SLICE", [x, const([0, 1, 1, 0]), const([1, -1, 2, 3])])
    bounds = [const([0, 1, 3]), const([1, 2, 0]), const([1, 1, -2])]
    for masks in [dict(beginMask=2, endMask=4), dict(shrinkAxisMask=2), dict(ellipsisMask=1),
                  dict(newAxisMask=2)]:
        c.op("STRIDED_SLICE", [x, *bounds], options=options("StridedSlice", **masks))
    c.op("STRIDED_SLICE", [c.x(9), fed([3]), const([2]), const([1])],
         options=options("StridedSlice", offset=True))
    c.op("TILE", [c.x(2, 2), const([2, 3], i64)])
    c.op("BROADCAST_TO", [c.x(3), const([2, 3])])
    c.op("REVERSE_V2", [x, const([2])])
    c.op("REVERSE_SEQUENCE", [c.x(4, 2), fed([3, 2])],
         options=options("ReverseSequence", seqDim=0, batchDim=1))
    c.op("BATCH_TO_SPACE_ND", [c.x(4, 2, 2, 1), const([2, 2]), const([[0, 1], [1, 0]])])
    c.op("SPACE_TO_DEPTH", [x], options=options("SpaceToDepth", blockSize=2))
    c.op("DEPTH_TO_SPACE", [x], options=options("DepthToSpace", blockSize=2))
    c.op("SHAPE", [x], i64, options("Shape", outType=4))
    c.op("RANK", [x], i32)
    c.op("BROADCAST_ARGS", [fed([2, 1, 3]), fed([4, 1])])
    c.op("FILL", [fed([2, 3]), c.x()], f32)
    c.op("RANGE", [fed(2), const(11), const(3)])


def _indexing(c: Recorder) -> None:
    ids = fed([2, 0, 2, 1])
    c.op("GATHER", [c.q(2, 3, 2), ids], options=options("Gather", axis=-2), steps=0)
    c.op("GATHER", [c.x(2, 3), fed([[2], [1]], i64)],
         options=options("Gather", axis=1, batchDims=1))
    c.op("GATHER", [const([b"one", b"", b"three"], object), ids], options=options("Gather"))
    c.op("GATHER_ND", [c.x(3, 2, 2), fed([[2, 1], [0, 0]])])
    for rows in [c.x(3, 4), c.q(3, 4, zero=0), c.q(3, 4, dtype=u8, zero=0),
                 c.q(3, 4, scale=[0.1, 0.2, 0.3], zero=0)]:
        c.op("EMBEDDING_LOOKUP", [ids, const(rows)], f32)
    for combiner in range(3):
        places = fed([[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 0, 0]])
        c.op("EMBEDDING_LOOKUP_SPARSE", [ids, places, fed([3, 2, 2]), c.x(4, low=1), c.x(3, 2)],
             f32, options("EmbeddingLookupSparse", combiner=combiner))
    c.op("HASHTABLE_LOOKUP", [fed([9, -3, 4, 50]), const([-3, 5, 9]), c.x(3, 2)], [f32, u8])
    c.op("ONE_HOT", [ids, const([3]), c.x(), c.x()], f32, options("OneHot", axis=0))
    c.op("SCATTER_ND", [fed([[2], [0], [2]]), c.x(3, 2), const([4, 2])], f32)
    c.op("SPARSE_TO_DENSE", [fed([[1, 2], [0, 1]], i64), const([2, 3]), c.x(2), c.x()], f32,
         options("SparseToDense"))
    for start in [[1, 0], [-1, 9]]:
        c.op("DYNAMIC_UPDATE_SLICE", [c.x(3, 4), c.x(2, 2), fed(start)])
    c.op("UNIQUE", [ids], [i32, i64], options("Unique", idxOutType=4))
    c.op("WHERE", [c.x(3, 3, dtype=bool)], i64)


FAMILIES = [_unary, _binary, _conversions, _reductions, _movement, _indexing]
