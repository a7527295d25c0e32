"""Colour changes, resampling, warps, detections, morphology and rarer kinds of pooling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family
from sweep.recipes.types import FLOAT

if TYPE_CHECKING:
    from sweep.maker import Maker

VISION = Family("vision")
UNTIMED = {
    "It gives a few numbers, whatever the size of the image.":
        "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 "
        "StatelessSampleDistortedBoundingBox",
    "TensorFlow runs it only in graphs of its first versions, or not on a CPU.":
        "AdjustContrast BatchNormWithGlobalNormalization BatchNormWithGlobalNormalizationGrad "
        "MaxPoolGradGradWithArgmax",
}

_PHOTO, _FEATURES = [1, -1, -1, 3], [1, -1, -1, 16]
_ONES, _TWOS, _THREES = [1, 1, 1, 1], [1, 2, 2, 1], [1, 3, 3, 1]
_MIRRORED = [[0, 0], [1, 1], [1, 1], [0, 0]]


def _sides(m: Maker, factor: float = 1, shape: list[int] = _PHOTO) -> list[int]:
    return [int(size * factor) for size in m.shape(*shape)[1:3]]


def _boxes(m: Maker, *shape: int) -> Any:
    corners = m.array([*shape, 2], 0, 0.7, "float32")
    return m.feed(corners[..., [0, 1, 0, 1]] + [0, 0, 0.25, 0.25], "float32")


def _warp(m: Maker, interpolation: str) -> Any:
    turn = m.feed([[0.875, 0.5, -3, -0.5, 0.875, 5, 0, 0]], "float32")
    fill = [0.] if m.op_name.endswith("V3") else []
    return m.op(m.x(_PHOTO, 0, 99), turn, _sides(m), *fill, interpolation, fill_mode="REFLECT")


def _detections(m: Maker) -> Any:
    count = m.n // 90
    scores = m.rng.permutation(count * 90).reshape([1, count, 90]) / (count * 90)
    return m.op(_boxes(m, 1, count, 1), m.feed(scores, "float32"), 100, 100, 0.5, 0.05)


def _overlaps(m: Maker) -> Any:
    count = m.shape(-1, -1)[0]
    return m.op(m.x([count, count], 0, 1), m.x([count], 0, 1), 100, 0.98, 0.)


def _encode(m: Maker) -> Any:
    contents = m.op(m.feed(m.pixels([-1, -1])), 80)
    m.checked = m.tf.io.decode_jpeg(contents)
    return contents


def _whole(m: Maker, shape: list[int]) -> Any:
    """Integers, whose sums and ties are the same in every type."""
    return m.feed(m.array(shape, 0, 50, "int32"), m.dtype)


def _dilation(m: Maker, channels: int) -> Any:
    shape = [1, -1, -1, channels]
    gradient = [m.x(shape)] if "Backprop" in m.op_name else []
    return m.op(_whole(m, shape), _whole(m, [3, 3, channels]), *gradient, _ONES, _ONES, "SAME")


def _argmax_gradient(m: Maker) -> Any:
    x = m.x(_FEATURES)
    y, indices = map(m.computed, m.other_op("MaxPoolWithArgmax", x, _THREES, _TWOS, "SAME"))
    return m.op(x, y, indices, _THREES, _TWOS, "SAME")


def _fractional(m: Maker) -> Any:
    x, forward = m.x(_FEATURES), m.op_name.removesuffix("Grad")
    pooled = m.other_op(forward, x, [1, 1.44, 1.44, 1], deterministic=True, seed=1)
    if forward == m.op_name:
        return pooled[0]
    y, rows, columns = map(m.computed, pooled)
    return m.op(*([x, y] if "Max" in forward else [m.shape(*_FEATURES)]), y, rows, columns)


def _filter(m: Maker) -> Any:
    return m.array([3, 3, 16, 16], -1, 1)


_add = VISION.add
_add("AdjustContrastv2 AdjustHue AdjustSaturation", lambda m: m.op(m.x(_PHOTO, 0, 1), 0.3))
_add("ScaleAndTranslate",
     down=lambda m: m.op(m.x(_PHOTO, 0, 99), _sides(m, 0.4), [0.4, 0.4], [0., 0.],
                         kernel_type="triangle"),
     up=lambda m: m.op(m.x([1, *_sides(m, 0.6), 3], 0, 99), _sides(m), [1.6, 1.6], [0., 0.]))
_add("ScaleAndTranslateGrad",
     lambda m: m.op(m.x([1, *_sides(m, 0.6), 3]), m.x(_PHOTO), [0.6, 0.6], [0., 0.]))
_add("ImageProjectiveTransformV2 ImageProjectiveTransformV3",
     nearest=lambda m: _warp(m, "NEAREST"), bilinear=lambda m: _warp(m, "BILINEAR"))
_add("CombinedNonMaxSuppression", _detections, types=FLOAT)
_add("NonMaxSuppressionWithOverlaps", _overlaps, types=FLOAT)
_add("CropAndResizeGradImage", lambda m: m.op(
    m.x([4, *_sides(m, 0.5, _FEATURES), 16], dtype="float32"), _boxes(m, 4), [0] * 4,
    m.shape(*_FEATURES), m.dtype), types=["float32"])
_add("CropAndResizeGradBoxes", lambda m: m.op(
    m.x([4, *_sides(m, 0.5, _FEATURES), 16], dtype="float32"), m.x(_FEATURES), _boxes(m, 4),
    [0] * 4), slack=100)
_add("DrawBoundingBoxes", lambda m: m.op(m.x(_PHOTO), _boxes(m, 1, 10)), types=FLOAT)
_add("DrawBoundingBoxesV2", lambda m: m.op(m.x(_PHOTO), _boxes(m, 1, 10), m.array([3, 4])),
     types=FLOAT)
_add("ExtractGlimpse ExtractGlimpseV2", lambda m: m.op(
    m.x(_PHOTO), _sides(m, 0.6), m.x([1, 2], -0.5, 0.5), uniform_noise=False, noise="zero"),
    types=FLOAT)
_add("ExtractVolumePatches",
     lambda m: m.op(m.x([1, -1, -1, -1, 3]), [1, 3, 3, 3, 1], [1, 2, 2, 2, 1], "SAME"))
_add("EncodeJpegVariableQuality", _encode, types=["uint8"], slack=4)
_add("Dilation2D Dilation2DBackpropInput Dilation2DBackpropFilter",
     grey=lambda m: _dilation(m, 1), deep=lambda m: _dilation(m, 16))
_add("MaxPoolWithArgmax", lambda m: m.op(m.x(_FEATURES), _THREES, _TWOS, "SAME"))
_add("MaxPoolGradWithArgmax", _argmax_gradient)
_add("FractionalMaxPool FractionalAvgPool FractionalMaxPoolGrad FractionalAvgPoolGrad", _fractional)
_add("Conv", lambda m: m.op(m.x(_FEATURES), _filter(m), _ONES, "SAME"))
_add("FusedPadConv2D",
     lambda m: m.op(m.x(_FEATURES), _MIRRORED, _filter(m), "REFLECT", _ONES, "VALID"))
_add("FusedResizeAndPadConv2D", lambda m: m.op(
    m.x([1, *_sides(m, 0.5, _FEATURES), 16]), _sides(m, 1, _FEATURES), _MIRRORED, _filter(m),
    "REFLECT", _ONES, "VALID"))
