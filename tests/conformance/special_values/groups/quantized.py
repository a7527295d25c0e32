"""The ops that quantise, and those that compute on codes with a range."""

from functools import partial

import numpy as np
import tensorflow as tf

from conformance.dtypes import f32
from conformance.special_values import differences, notation, sweep

ELEMENTWISE = {}

LINES = [
    ("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", "x19 v:-0.5 v:0.75 range_given=true"),
    ("QuantizeAndDequantizeV2", "x5 k:0 k:0 round_mode=HALF_UP"),
    ("QuantizeAndDequantizeV3", "x3,2 k:-0.5,-1 k:0.75,1 i:4 axis=1"),
    ("QuantizeAndDequantizeV4Grad", "x5 x5 v:-0.5 v:0.75"),
]

# Their lines there have so many bits that rounding does not show.
NOT_SHARED = {f"QuantizeAndDequantize{version}" for version in ["", "V2", "V3", "V4"]}

_WINDOW = dict(ksize=[1, 2, 2, 1], strides=[1, 1, 1, 1], padding="VALID")
_WIDE = dict(out_type=tf.qint32)

# In the inputs, q is an image of 8-bit codes, w one of 32-bit codes, m a matrix and v a vector of
# 8-bit codes, and r the two ends of a range.
_RANGED = [
    ("QuantizedConv2D", "qqrr", dict(strides=[1, 1, 1, 1], padding="SAME")),
    ("QuantizedMatMul", "mmrr", {}), ("QuantizedAdd", "mvrr", {}), ("QuantizedMul", "mvrr", {}),
    ("QuantizedBiasAdd", "mvrr", _WIDE), ("QuantizedRelu", "mr", {}), ("QuantizedRelu6", "mr", {}),
    ("QuantizedMaxPool", "qr", _WINDOW), ("QuantizedAvgPool", "qr", _WINDOW),
    ("QuantizedReshape", ["m", [4], "r"], {}), ("QuantizedResizeBilinear", ["q", [3, 1], "r"], {}),
    ("QuantizedConcat", [0, "v", "v", "r", "r"], {}), ("QuantizedInstanceNorm", "qr", {}),
    ("QuantizedBatchNormWithGlobalNormalization", "qrvrvrvrvr",
     dict(variance_epsilon=1, scale_after_normalization=True, **_WIDE)),
    ("RequantizationRange", "wr", {}), ("Requantize", "wrr", dict(out_type=tf.quint8)),
    ("QuantizeDownAndShrinkRange", "wr", dict(out_type=tf.quint8)),
]


def _as_numbers(results):
    return [tf.bitcast(y, y.dtype.name[1:]) if y.dtype.is_quantized else y for y in results]


def _ranged(op, inputs, attrs):
    """Special values go in the ranges."""
    rng = sweep.generator(op)
    codes = {letter: rng.integers(0, 256, [2] * rank) for letter, rank in zip("qmv", [4, 2, 1])}
    codes["w"] = rng.integers(-2**31, 2**31, 5)

    def build(*ends):
        rest, tensors = iter(ends), []
        for word in inputs:
            if word == "r":
                tensors += [next(rest), next(rest)]
            elif isinstance(word, str):
                tensors.append(tf.constant(codes[word], tf.qint32 if word == "w" else tf.quint8))
            else:
                tensors.append(tf.constant(word))
        return _as_numbers(notation.apply(op, tensors, **attrs))

    ends = [np.array(end, f32) for end in [-0.5, 0.75] * list(inputs).count("r")]
    return sweep.of_tensors(op, "", build, ends, False)


def _quantize(mode):
    build, values = notation.parse("QuantizeV2", f"x5 v:-0.5 v:0.75 T=qint8 mode={mode}", f32,
                                   sweep.generator(mode))
    return sweep.of_tensors("QuantizeV2", mode, lambda *xs: _as_numbers(build(*xs)), values, False)


def calls():
    for line in _RANGED:
        yield partial(_ranged, *line)
    for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
        yield partial(_quantize, mode)


@differences.differs(
    "Casts out of range",
    "Quantized(Add|BiasAdd|BatchNormWithGlobalNormalization|InstanceNorm)|Requantize",
)
def _codes_of_an_endless_range(sweep, trial):
    if trial.want and not differences.all_finite(*trial.feeds):
        # The instance norm finds its range from the numbers that the codes stand for.
        for k in range(3 if sweep.subject == "QuantizedInstanceNorm" else 1):
            differences.free(trial, k, True)


@differences.differs("NaN in a measured range", "QuantizeAndDequantizeV2")
def _nan_spoils_the_range(sweep, trial):
    if "range_given" not in sweep.detail and np.isnan(trial.feeds[0]).any():
        differences.state(trial, 0, True, np.nan)
