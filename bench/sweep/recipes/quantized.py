"""The ops that quantise, and those that compute on codes with a range."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family

if TYPE_CHECKING:
    from sweep.maker import Maker, Shape

QUANTIZED = Family("quantized")
_add = QUANTIZED.add
_BYTES, _WIDE = ["quint8"], ["qint32"]
_IMAGE = [1, -1, -1, 32]
_RANGE = -1.5, 2.5
_ONES = [1, 1, 1, 1]


def _codes(m: Maker, shape: Shape = _IMAGE) -> Any:
    return m.x(shape, -99, 255)


def _weights(m: Maker, *shape: int) -> Any:
    return m.tf.constant(m.array(shape, 0, 255))


def _batch_norm(m: Maker) -> Any:
    moments = [part for _ in range(4) for part in (_weights(m, 32), 0.5, 2.0)]
    return m.op(_codes(m), *_RANGE, *moments, m.tf.qint32, 0.001, True)


def _with_gradients(m: Maker) -> Any:
    x = m.x()
    return m.op(m.x(x.shape), x, *_RANGE)


def _quantize(m: Maker, mode: str) -> Any:
    return m.op(m.x([-1], -1, 2, "float32"), *_RANGE, m.dtype, mode=mode)


_add("QuantizeV2", types="T", MIN_COMBINED=lambda m: _quantize(m, "MIN_COMBINED"),
     MIN_FIRST=lambda m: _quantize(m, "MIN_FIRST"))
_add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
     given=lambda m: m.op(m.x(), *_RANGE, range_given=True),
     measured=lambda m: m.op(m.x(), *_RANGE))
_add("QuantizeAndDequantizeV3",
     lambda m: m.op(m.x([-1, 32]), m.array([32], -2, -1), m.array([32], 1, 2), 8, axis=1))
_add("QuantizeAndDequantizeV4Grad", _with_gradients)

_add("QuantizedConv2D", types=_BYTES, build=lambda m: m.op(
    _codes(m), _weights(m, 3, 3, 32, 32), *_RANGE, *_RANGE, _ONES, "SAME"))
_add("QuantizedMatMul", types=_BYTES, build=lambda m: m.op(
    _codes(m, [-1, 128]), _weights(m, 128, 96), *_RANGE, *_RANGE))
_add("QuantizedBiasAdd", lambda m: m.op(_codes(m), _weights(m, 32), *_RANGE, *_RANGE, m.tf.qint32),
     types="T1")
_add("QuantizedAdd QuantizedMul", lambda m: m.op(_codes(m), _codes(m), *_RANGE, *_RANGE),
     types=_BYTES)
_add("QuantizedRelu QuantizedRelu6", lambda m: m.op(_codes(m), *_RANGE, out_type=m.dtype),
     types="Tinput")
_add("QuantizedMaxPool QuantizedAvgPool",
     lambda m: m.op(_codes(m), *_RANGE, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"))
_add("QuantizedConcat", types="T", build=lambda m: m.op(
    3, [_codes(m), _codes(m)], [-1.0, -2.0], [3.0, 2.0]))
_add("QuantizedResizeBilinear", types="T", build=lambda m: m.op(
    _codes(m), [3 * side // 2 for side in m.shape(*_IMAGE)[1:3]], *_RANGE))
# Only the range is compared, since a code may differ by one.
_add("QuantizedInstanceNorm", lambda m: m.op(_codes(m), *_RANGE)[1:])
_add("QuantizedBatchNormWithGlobalNormalization", _batch_norm, types=_BYTES)
_add("RequantizationRange", lambda m: m.op(_codes(m), -1e6, 1e6), types=_WIDE)
_add("QuantizeDownAndShrinkRange", lambda m: m.op(_codes(m), -1e6, 1e6, m.tf.quint8), types=_WIDE)
_add("Requantize", lambda m: m.op(_codes(m), -1e6, 1e6, -0.05, 0.1, m.tf.quint8), types=_WIDE)

UNTIMED = {
    "It only gives a tensor another shape": "QuantizedReshape",
    "TensorFlow no longer runs it": "QuantizeAndDequantize",
}
