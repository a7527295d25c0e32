"""Cases that TensorFlow Lite accepts, though TensorFlow's op of the same name would differ."""

import numpy as np
from flatbuffers import flexbuffers
from numpy import float32 as f32, int8 as i8, int32 as i32, int64 as i64

from conformance.tflite.files import Tensor, options
from conformance.tflite.recorder import Recorder, const, fed


def _arithmetic(c: Recorder) -> None:
    for name in ["ADD", "SUB", "MUL", "DIV"]:
        for curve in [4, 5]:
            c.op(name, [c.x(4), c.x(4, low=0.5)],
                 options=options(name.title(), fusedActivationFunction=curve))
    for dtype in [i32, i64]:
        x, y = fed([2**24 + 1, 7], dtype, scale=0.5), fed([2, 9], dtype, scale=0.25)
        c.op("ADD", [x, y], Tensor(dtype, scale=2.0), options("Add"), steps=0)
        c.op("MUL", [x, fed([3], dtype)], dtype, options("Mul"))
        c.op("MAXIMUM", [x, y], steps=0)
        c.op("LESS", [x, y], bool)
        c.op("SUM", [x, const([0])], options=options("Reducer"), steps=0)
    c.op("SELECT", [c.x(1, dtype=bool), c.x(), c.x()], f32)


def _shapes(c: Recorder) -> None:
    for axes in [fed([1, -2, 0]), fed([[2], [0]]), const([[1]])]:
        c.op("MEAN", [c.x(2, 3, 4), axes], options=options("Reducer"))
    x = c.x(2, 3, 5)
    c.op("RFFT2D", [x, fed([2, 8])], np.complex64)
    x.fields = dict(shapeSignature=[2, -1, -1])
    c.op("RFFT2D", [x, const([4, 8])], np.complex64)


def _products(c: Recorder) -> None:
    dense = options("FullyConnected")
    for shape in [[3, 1], [1, 1, 3]]:
        c.op("FULLY_CONNECTED", [c.x(3, 3), const(c.x(3, 3)), const(c.x(*shape))], f32, dense)
    x, w = c.q(1, 2, 2, 3), const(c.q(2, 1, 1, 3, scale=[0.002, 0.004], zero=0))
    c.op("CONV_2D", [x, w, const([[9000], [-7000]], scale=x.scale * np.array(w.scale))],
         Tensor(i8, scale=0.02), options("Conv2D", strideH=1, strideW=1))
    c.op("BATCH_MATMUL", [c.q(2, 3, 3), c.q(2, 3, 3, zero=9)], i32, options("BatchMatMul"))


def _detection(c: Recorder) -> None:
    apart = [fed([[0, 0, 1, 1], [2, 2, 3, 3], [0, 0, 1, 2]], f32), fed([2, 3, 1], f32), const(3)]
    zero = const(0, f32)
    c.op("NON_MAX_SUPPRESSION_V4", [*apart, zero, zero], [i32, i32])
    c.op("NON_MAX_SUPPRESSION_V5", [*apart, zero, zero, zero], [i32, f32, i32])
    anchors = const(np.hstack([c.x(6, 2, low=0, high=0.6).value, np.full([6, 2], 0.4)]), f32)
    scores = fed(c.random.permutation(18).reshape(1, 6, 3) / 18, f32)
    for regular, each, detections in [(False, 5, 3), (False, 2, 9), (True, 2, 4)]:
        settings = dict(
            max_detections=detections, max_classes_per_detection=each, detections_per_class=2,
            use_regular_nms=regular, nms_score_threshold=0.25, nms_iou_threshold=0.4, num_classes=3,
            y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=4.0)
        c.op("TFLite_Detection_PostProcess", [c.x(1, 6, 4), scores, anchors], [f32] * 4,
             bytes(flexbuffers.Dumps(settings)), leaves_gaps=True)


FAMILIES = [_arithmetic, _shapes, _products, _detection]
