"""Cases of layers in each form of quantisation, of sparse weights, and of detectors."""

import struct
from typing import Any, Sequence

import numpy as np
from flatbuffers import flexbuffers
from numpy import float32 as f32, int8 as i8, int16 as i16, int32 as i32, int64 as i64, uint8 as u8

from conformance.tflite.files import Operator, Tensor, options, table
from conformance.tflite.recorder import Recorder, const, fed, like

_FORMS = ["float", "fed", "hybrid", "int8", "per_channel", "uint8", "int16", "int4"]


def _operands(c: Recorder, form: str, x_shape: Sequence[int], w_shape: Sequence[int],
              axis: int = 0) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A layer's input, weights, bias and output."""
    units = w_shape[axis]
    if form in ["float", "fed"]:
        w = c.x(*w_shape)
        return c.x(*x_shape), w if form == "fed" else const(w), const(c.x(units)), Tensor(f32)
    scale: Any = 0.004 if form in ["hybrid", "int8", "uint8"] else np.linspace(0.002, 0.005, units)
    dtype = {"uint8": u8, "int16": i16}.get(form, i8)
    w = const(c.q(*w_shape, dtype=u8 if form == "uint8" else i8, scale=scale, axis=axis,
                  zero=131 if form == "uint8" else 0))
    if form == "hybrid":
        return c.x(*x_shape), w, const(c.x(units)), Tensor(f32)
    if form == "int4":
        halves = np.append(w.value, 0).astype(u8) >> 4
        w.dtype, w.scale = "INT4", 16 * scale
        w.stored = (halves[:-1:2] | halves[1::2] << 4).tobytes()
    x = c.q(*x_shape, dtype=dtype)
    bias = const(c.x(units, dtype=i64 if form == "int16" else i32, low=-999, high=999),
                 scale=x.scale * w.scale)
    return x, w, bias, Tensor(dtype, scale=2 * x.scale, zero=x.zero)


def _products(c: Recorder) -> None:
    for i, form in enumerate(_FORMS):
        within = 0.08 * (form == "hybrid")
        fused = dict(fusedActivationFunction=i % 4)
        window = dict(padding=i % 2, strideH=2, strideW=1, **fused)
        *inputs, y = _operands(c, form, [2, 5, 4, 3], [4, 3, 2, 3])
        c.op("CONV_2D", inputs, y, options("Conv2D", dilationWFactor=1 + i % 2, **window),
             within=within)
        *inputs, y = _operands(c, form, [1, 5, 4, 3], [1, 3, 2, 6], axis=3)
        if form == "hybrid":
            inputs[1].scale = [inputs[1].scale] * 6
        c.op("DEPTHWISE_CONV_2D", inputs, y,
             options("DepthwiseConv2D", depthMultiplier=2, **window), within=within)
        *inputs, y = _operands(c, form, [2, 3, 6], [5, 6])
        c.op("FULLY_CONNECTED", inputs, y,
             options("FullyConnected", keepNumDims=bool(i % 2), **fused), within=within)
        if form != "int4":
            x, w, bias, y = _operands(c, form, [1, 2, 3, 3], [2, 3, 2, 3])
            if form == "hybrid":
                w.scale = [w.scale] * 2
            shape = const([1, 5, 4, 2] if i % 2 else [1, 4, 3, 2])
            c.op("TRANSPOSE_CONV", [shape, w, x, bias], y, options("TransposeConv", **window))
    unit = dict(strideH=1, strideW=1)
    *inputs, y = _operands(c, "float", [1, 3, 3, 4], [6, 2, 2, 2])
    c.op("CONV_2D", inputs, y, options("Conv2D", **unit), is_large=True)
    for name, filters, axis in [("CONV_2D", [4, 5, 1, 2], 0),
                                ("DEPTHWISE_CONV_2D", [1, 5, 1, 4], 3)]:
        *inputs, y = _operands(c, "float", [2, 11, 1, 2], filters, axis)
        c.op(name, inputs, y,
             options("DepthwiseConv2D" if axis else "Conv2D", strideH=2, strideW=1))
    x, w, _, y = _operands(c, "hybrid", [2, 6], [3, 6])
    c.op("FULLY_CONNECTED", [x, w, None], y, options("FullyConnected"), within=0.08)
    w.dtype = u8
    c.op("FULLY_CONNECTED", [x, w], y, options("FullyConnected"), within=0.08, is_old=True)
    for stored in [c.x(2, 2, 2, 3, dtype=np.float16), c.q(2, 2, 2, 3)]:
        w, y = Tensor(f32, stored.shape), Tensor(f32)
        c.graph([Operator("DEQUANTIZE", [const(stored)], [w]),
                 Operator("CONV_2D", [c.x(1, 3, 3, 3), w, const(c.x(2))], [y],
                          options("Conv2D", **unit))], [y])
    for adjoint in [False, True]:
        product = options("BatchMatMul", adjX=adjoint, adjY=not adjoint)
        c.op("BATCH_MATMUL", [c.x(2, 3, 3), c.x(3, 3)], options=product)
        c.op("BATCH_MATMUL", [c.q(2, 3, 3), c.q(2, 3, 3)], Tensor(i8, scale=0.05), product)
    c.op("BATCH_MATMUL", [c.x(2, 2, 3), const(c.q(3, 4, zero=0))], options=options("BatchMatMul"),
         within=0.08)
    volume = options("Conv3D", padding=0, strideD=2, strideH=1, strideW=1, dilationHFactor=2,
                     fusedActivationFunction=1)
    c.op("CONV_3D", [c.x(1, 3, 4, 2, 2), const(c.x(2, 2, 1, 2, 3)), const(c.x(3))], options=volume)
    c.op("CONV_3D_TRANSPOSE",
         [const([1, 4, 2, 2, 3]), const(c.x(2, 2, 1, 3, 2)), c.x(1, 2, 2, 2, 2), const(c.x(3))],
         f32, options("Conv3D", padding=0, strideD=2, **unit))
    for padding, size in [(1, 4), (2, 5)]:
        c.op("Convolution2DTransposeBias", [c.x(1, 2, 2, 3), const(c.x(2, 3, 3, 3)), const(c.x(2))],
             Tensor(f32, [1, size, size, 2]), struct.pack("<3i", padding, 2, 2), kernels="AUTO")


def _images(c: Recorder) -> None:
    for i, x in enumerate([c.x(1, 5, 4, 2), c.q(1, 5, 4, 2), c.q(1, 5, 4, 2, dtype=u8),
                           c.q(1, 5, 4, 2, dtype=i16)]):
        pool = options("Pool2D", padding=i % 2, strideH=2, strideW=1, filterHeight=3, filterWidth=2,
                       fusedActivationFunction=i)
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D"] + ["L2_POOL_2D"] * (i == 0):
            c.op(name, [x], options=pool)
        if i < 3:
            grid = dict(alignCorners=i == 0, halfPixelCenters=i == 1)
            c.op("RESIZE_BILINEAR", [x, const([3, 7])], options=options("ResizeBilinear", **grid))
            c.op("RESIZE_NEAREST_NEIGHBOR", [x, const([3, 7])], steps=0,
                 options=options("ResizeNearestNeighbor", **grid))


def _sparse(c: Recorder) -> None:
    def rows(kind: str, segments: list[int], indices: list[int]) -> Any:
        number = 1 + ["Int32", "Uint16", "Uint8"].index(kind)
        return table("DimensionMetadata", format=1, arraySegmentsType=number,
                     arrayIndicesType=number, arraySegments=table(kind + "Vector", values=segments),
                     arrayIndices=table(kind + "Vector", values=indices))

    def dense(size: int) -> Any:
        return table("DimensionMetadata", denseSize=size)

    for values, order, blocks, levels in [
            (c.x(3), [0, 1], [], [dense(4), rows("Int32", [0, 2, 2, 2, 3], [0, 5, 1])]),
            (c.q(3, zero=0), [1, 0], [],
             [rows("Uint8", [0, 2], [1, 4]), rows("Uint8", [0, 1, 3], [3, 0, 2])]),
            (c.x(12, dtype=np.float16), [0, 1, 2, 3], [0, 1],
             [dense(2), rows("Uint16", [0, 1, 2], [1, 0]), dense(2), dense(3)])]:
        sparsity = table("SparsityParameters", traversalOrder=order, blockMap=blocks,
                         dimMetadata=levels)
        weights = like(values, [4, 6])
        stored = const(values, shape=[4, 6], fields=dict(sparsity=sparsity))
        operators = [Operator("DENSIFY", [stored], [weights])]
        if values.dtype != f32:
            operators.append(Operator("DEQUANTIZE", [weights], [Tensor(f32, [4, 6])]))
        y = Tensor(f32)
        c.graph([*operators, Operator("FULLY_CONNECTED", [c.x(2, 6), operators[-1].outputs[0]], [y],
                                      options("FullyConnected"))], [y])


def _detection(c: Recorder) -> None:
    corners = c.x(12, 2, low=0, high=0.6).value
    boxes, scores = fed(np.hstack([corners, corners + 0.4]), f32), c.x(12, low=0, high=1)
    limits = [const(8), const(0.3, f32), const(0.2, f32)]
    c.op("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], [i32, i32])
    c.op("NON_MAX_SUPPRESSION_V5", [boxes, scores, *limits, const(0, f32)], [i32, f32, i32])
    limits[1] = const(1, f32)
    c.op("NON_MAX_SUPPRESSION_V5", [boxes, scores, *limits, const(0.1, f32)], [i32, f32, i32])
    c.op("NON_MAX_SUPPRESSION_V4", [fed([[0, 0, 1, 2], [0, 0, 1, 1]], f32), fed([2, 1], f32),
                                    const(2), const(0.5, f32), const(0, f32)], [i32, i32])
    anchors = const(np.hstack([corners, np.full([12, 2], 0.4)]), f32)
    for regular, each, background, is_quantized in [(False, 1, 1, False), (False, 2, 0, False),
                                                    (True, 1, 1, False), (False, 1, 1, True)]:
        settings = dict(
            max_detections=4, max_classes_per_detection=each, detections_per_class=2,
            use_regular_nms=regular, nms_score_threshold=0.25, nms_iou_threshold=0.4, num_classes=3,
            y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=4.0)
        inputs = [c.x(1, 12, 4), c.x(1, 12, 3 + background, low=0, high=1), anchors]
        if is_quantized:
            inputs = [c.q(1, 12, 4, dtype=u8), c.q(1, 12, 4, dtype=u8, scale=1 / 256, zero=0),
                      const(anchors.value * 200, u8, scale=1 / 200)]
        c.op("TFLite_Detection_PostProcess", inputs, [f32] * 4, bytes(flexbuffers.Dumps(settings)))


FAMILIES = [_products, _images, _sparse, _detection]
