"""Images, and the layers that go with them."""

from functools import partial

import numpy as np

from conformance.cases.vision import in_version
from conformance.dtypes import f32
from conformance.special_values import differences, notation, sweep

ELEMENTWISE = {}

_WINDOW = "ksize=1,2,2,1 strides=1,1,1,1 padding=VALID"
_SLIDE = "strides=1,1,1,1 padding=VALID"
_FRACTIONS = "l:0,1,3 l:0,2,3"
_BOX = "k1,4:0.1,0.2,0.8,0.9 i:0,"
_RATIOS = "x2,5,4,2 pooling_ratio=1,1.5,1.3,1 overlapping=true deterministic=true seed=3"
_NORM = "variance_epsilon=0.01 scale_after_normalization=true"

# An amount or a position is a constant where TensorFlow would hang or crash on a special value.
LINES = [
    ("AdjustContrastv2", "x1,2,2,2 x"), ("AdjustHue", "x1,3,3:0,1 k:0.3"),
    ("AdjustSaturation", "x1,3,3:0,1 x:0,2"),
    ("ScaleAndTranslateGrad", "x1,3,4,1 x1,4,3,1 k:0.7,1.4 k:0.2,-0.3 kernel_type=triangle"),
    ("CropAndResizeGradImage", f"x1,2,2,1 {_BOX} i:1,3,3,1 T=float"),
    ("CropAndResizeGradBoxes", f"x1,2,2,1 x1,3,3,1 {_BOX}"),
    ("CombinedNonMaxSuppression",
     "k1,3,1,4:0,0,1,1,0,0.1,1,1.1,0,2,1,3 k1,3,1:0.9,0.8,0.7 i:3 i:3 v:0.5 v:0.125"),
    ("NonMaxSuppressionWithOverlaps", "k3,3:1,0,0,0.7,1,0,0.2,0,1 x3 i:3 v:0.5 v:-0.875"),
    ("DrawBoundingBoxes", "x1,3,3,1 k1,1,4:0,0,0.6,0.6"),
    ("DrawBoundingBoxesV2", "x1,3,3,1 k1,1,4:0,0,0.6,0.6 x1,4"),
    ("ExtractGlimpse ExtractGlimpseV2", "x1,3,3,1 i:2,2 x1,2 uniform_noise=false noise=zero"),
    ("StatelessSampleDistortedBoundingBox", "i:20,30,3 v1,1,4:0.125,0.25,0.75,0.5 v:0.5 i:1,2"),
    ("Dilation2DBackpropInput Dilation2DBackpropFilter",
     f"x1,3,2,1 x2,2,1 x1,2,1,1 rates=1,1,1,1 {_SLIDE}"),
    ("MaxPoolGradWithArgmax", f"x1,3,2,1 x1,2,1,1 l1,2,1,1:2,2 {_WINDOW}"),
    ("FractionalMaxPoolGrad",
     f"k1,3,3,1:1,2,3,4,5,6,7,8,9 k1,2,2,1:2,3,8,9 x1,2,2,1 {_FRACTIONS}"),
    ("FractionalAvgPoolGrad", f"l:1,3,3,1 x1,2,2,1 {_FRACTIONS}"),
    ("Conv", f"x1,3,2,2 x2,2,2,1 {_SLIDE}"),
    ("FusedPadConv2D", f"x1,2,2,1 i4,2:0,0,1,0,0,1,0,0 x2,2,1,1 mode=REFLECT {_SLIDE}"),
    ("FusedResizeAndPadConv2D",
     f"k1,2,2,1:1,-2,3,4 i:3,3 i4,2:0,0,1,0,0,0,0,0 x2,2,1,1 mode=SYMMETRIC {_SLIDE}"),
]
NOT_SHARED = ["BatchNormWithGlobalNormalization", "CropAndResize", "FractionalMaxPool", "RGBToHSV"]

# Each is an op, its arguments, the version of the graph if that must be old, and whether it is the
# gradient that is swept.
_OTHERS = [
    ("AdjustContrast", "x1,2,2,1 x k:-0.5 k:0.5", 1, False),
    ("BatchNormWithGlobalNormalization", f"x1,1,2,2 x2 x2:1,2 x2 x2 {_NORM}", 8, False),
    ("BatchNormWithGlobalNormalization", f"x1,1,2,2 x2 x2:1,2 x2 x2 {_NORM}", 8, True),
    ("BatchNormWithGlobalNormalizationGrad", f"x1,1,2,2 x2 x2:1,2 x2 x1,1,2,2 {_NORM}", 8, False),
    ("CropAndResize", f"x1,3,3,1 {_BOX} i:2,2", None, True),
    ("FractionalMaxPool", _RATIOS, None, False),
    ("RGBToHSV", "v2,3:0.875,0.5,0.25,0.125,0.5,0.75", None, True),
]


def _other(op, arguments, version, gradient):
    build, values = notation.parse(op, arguments, f32, sweep.generator(op, arguments))
    build = in_version(version, build) if version else build
    return sweep.of_tensors(op, arguments, build, values, gradient)


def _first_crop(op, arguments):
    """Each call draws another crop, so only the part of it that is always the same is kept."""
    build, values = notation.parse(op, arguments, f32, sweep.generator(op, arguments))
    return sweep.of_tensors(op, arguments, lambda *xs: build(*xs)[1][2:], values, False)


def _fractional_maxima():
    """TensorFlow's gradient refuses an image with NaN, which differs from its own maximum."""
    swept = _other("FractionalMaxPool", _RATIOS, None, True)
    swept.trials = [trial for trial in swept.trials if trial.want is not None]
    return swept


def calls():
    yield _fractional_maxima
    yield from (partial(_other, *line) for line in _OTHERS)
    image = "i:20,30,3 v1,1,4:0.125,0.25,0.75,0.5"
    yield partial(_first_crop, "SampleDistortedBoundingBox", image)
    yield partial(_first_crop, "SampleDistortedBoundingBoxV2", f"{image} v:0.5")


differences.differs("The extreme of 0 and -0", "AdjustHue")(differences.either_zero)
differences.differs("The sign of a zero sum", "AdjustSaturation")(differences.either_zero)


@differences.differs("NaN among colours", "AdjustHue|AdjustSaturation")
def _pixels_that_are_not_finite(_, trial):
    differences.free(trial, 0, ~np.isfinite(trial.feeds[0]).all(-1, keepdims=True))
