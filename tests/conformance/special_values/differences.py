"""Where Runnel differs from TensorFlow on purpose. Each has its row in docs/differences.md.

A rule edits a trial's answers. It states Runnel's where that is simple, and else frees only the
elements concerned.
"""

import copy
import re

import numpy as np

from conformance.dtypes import COMPLEX, f16, f64
from conformance.recorder import ROOT

_RULES = []


def applied(sweep, used):
    """A copy of the sweep with the deliberate differences. Adds the rules' titles to `used`."""
    sweep = copy.deepcopy(sweep)
    name = "gradient of " * bool(sweep.sources) + sweep.subject
    for title, pattern, rule in _RULES:
        for trial in sweep.trials if re.fullmatch(pattern, name) else []:
            with np.errstate(all="ignore"):
                rule(sweep, trial)
            used.add(title)
    return sweep


def check_listed(used):
    page = (ROOT / "docs/differences.md").read_text()
    section = page.partition("## Zeros, infinities and NaN")[2].partition("\n## ")[0]
    listed = set(re.findall(r"^\| \*\*(.*?)\*\*", section, re.MULTILINE))
    if listed != used:
        raise SystemExit(f"docs/differences.md and differences.py disagree on {listed ^ used}")


def differs(title, pattern):
    """`pattern` matches an op's name, or "gradient of" and the name."""
    return lambda rule: _RULES.append((title, pattern, rule)) or rule


def state(trial, k, where, value):
    for answers in filter(None, [trial.want, trial.otherwise]):
        answers[k] = np.where(where, value, answers[k]).astype(answers[k].dtype)


def allow(trial, k, where, value):
    trial.otherwise = trial.otherwise or list(trial.want)
    trial.otherwise[k] = np.where(where, value, trial.otherwise[k]).astype(trial.want[k].dtype)


def free(trial, k, where):
    """With a scalar `where`, the shape is free too."""
    trial.unspecified = trial.unspecified or [np.zeros(y.shape, bool) for y in trial.want]
    before = trial.unspecified[k]
    trial.unspecified[k] = np.array(True) if np.ndim(where) == 0 and where else before | where


def free_all(trial, where):
    for k in range(len(trial.want)):
        free(trial, k, where)


def all_finite(*values):
    return all(np.isfinite(value).all() for value in values)


def _segment_ids(sweep):
    return np.array(sweep.detail.split()[1].partition(":")[2].split(","), int)


_ANY = "(gradient of )?"
_SEGMENT_EXTREME = "(Unsorted)?Segment(Max|Min)"


@differs("Casts out of range", "Cast")
def _saturates(sweep, trial):
    if trial.want[0].dtype.kind in "iu":
        x, limits = trial.feeds[0].real.astype(f64), np.iinfo(trial.want[0].dtype)
        for where, value in [(np.isnan(x), 0), (x < limits.min, limits.min), (x > 9, limits.max)]:
            state(trial, 0, where, np.array(value, limits.dtype))


@differs("Casts out of range", "EncodeWav")
def _silence(sweep, trial):
    file, samples = trial.want[0].item(), trial.feeds[0].ravel()
    header, levels = file[:-2 * samples.size], np.frombuffer(file[-2 * samples.size:], np.int16)
    trial.want = [np.array(header + (levels * ~np.isnan(samples)).tobytes(), object)]


@differs(
    "The sign of a zero sum",
    f"{_ANY}(BatchMatMul.*|(Sparse)?Segment(Sum|Mean|SqrtN).*|MirrorPadGrad|MaxPool.*Grad.*"
    "|Resize(Bilinear|Bicubic))"
    "|gradient of (MaxPool.*|MirrorPad|Einsum|BiasAddGrad|FusedBatchNormGrad.*"
    "|Sparse(Reorder|Slice|TensorDenseMatMul)|TensorStridedSliceUpdate|UnsortedSegmentProd"
    "|RGBToHSV)",
)
@differs("The extreme of 0 and -0", f"Max|Min|{_SEGMENT_EXTREME}")
@differs("Fourier transforms", f"{_ANY}I?R?FFT([23]D)?")
def either_zero(sweep, trial):
    for k, y in enumerate(trial.want):
        if y.dtype not in COMPLEX:
            allow(trial, k, y == 0, -y.astype(f64))
            continue
        parts = y[..., None].view(y.real.dtype)
        flipped = np.where(parts == 0, -parts, parts).view(y.dtype)[..., 0]
        allow(trial, k, (parts == 0).any(-1), flipped)


@differs("Complex numbers", ".*")
def _complex_parts(sweep, trial):
    if sweep.dtype in COMPLEX and not trial.label and sweep.subject != "Cast":
        either_zero(sweep, trial)
        for k, y in enumerate(trial.want):
            if y.dtype in COMPLEX:
                free(trial, k, ~np.isfinite(y))


@differs("Fourier transforms", f"{_ANY}I?R?FFT([23]D)?|AudioSpectrogram")
def _spoiled_transform(sweep, trial):
    x = trial.feeds[-1]
    if sweep.subject == "AudioSpectrogram":
        return free(trial, 0, ~np.isfinite(trial.want[0]))
    axes = {"2D": (-2, -1), "3D": (-3, -2, -1)}.get(sweep.subject[-2:], (-1,))
    free(trial, 0, ~np.isfinite(x).all(axes, keepdims=True))


@differs("NaN in a segment", _ANY + _SEGMENT_EXTREME)
def _segments_keep_nan(sweep, trial):
    ids = _segment_ids(sweep)
    rows = np.isnan(trial.feeds[0]).reshape(len(ids), -1)
    if sweep.sources:
        spoiled = [rows[ids == i].any(0) for i in ids]
    else:
        spoiled = [rows[ids == i].any(0) for i in range(len(trial.want[0]))]
    state(trial, 0, np.reshape(spoiled, trial.want[0].shape), 0 if sweep.sources else np.nan)


@differs("NaN in `TopKV2`", f"{_ANY}TopKV2")
def _nan_ranks_first(sweep, trial):
    x = trial.feeds[0].astype(f64)
    count = (trial.feeds[1] if sweep.sources else trial.want[0]).shape[-1]
    order = np.lexsort((-x, ~np.isnan(x)))[..., :count]
    where = np.isnan(x).any(-1, keepdims=True)
    if sweep.sources:
        gradient = np.zeros_like(x)
        np.put_along_axis(gradient, order, trial.feeds[1] + 0.0, -1)
        return state(trial, 0, where, gradient)
    state(trial, 0, where, np.take_along_axis(x, order, -1))
    state(trial, 1, where, order)


@differs("Pooling in three dimensions or over channels", f"{_ANY}(MaxPool3D.*|MaxPool)")
def _pools_as_in_two_dimensions(sweep, trial):
    x = trial.feeds[0]
    if sweep.subject == "MaxPool" and "ksize=1,1,1,2" not in sweep.detail:
        return
    if sweep.sources or "Grad" in sweep.subject:
        return free_all(trial, not all_finite(x) or np.unique(x).size < x.size)
    allow(trial, 0, trial.want[0] == np.finfo(x.dtype).min, -np.inf)
    free(trial, 0, np.isnan(x).any())


@differs("The second gradient of a maximum", "MaxPoolGradGrad(V2)?|gradient of MaxPoolGrad(V2)?")
def _picks_as_the_first_gradient(sweep, trial):
    free_all(trial, np.isnan(trial.feeds[0]).any() or np.isneginf(trial.feeds[0]).any())


@differs("NaN among colours", "RGBToHSV")
def _nan_pixels(sweep, trial):
    free(trial, 0, np.isnan(trial.feeds[0]).any(-1, keepdims=True))


@differs("Boxes that are not finite", "NonMaxSuppressionV3")
def _infinite_boxes(sweep, trial):
    if trial.feeds[0].ndim == 2:
        free(trial, 0, not all_finite(trial.feeds[0]))


@differs("Padding times infinity", f"{_ANY}(Conv[23]D|DepthwiseConv2dNative).*")
def _padding(sweep, trial):
    """Where a factor that may meet padding is not finite, either side alone may give NaN."""
    feeds, op = trial.feeds, sweep.subject
    roles = "wg" if "BackpropInput" in op else "xg" if "BackpropFilter" in op else "xw"
    missing = next(role for role in "xwg" if role not in roles)
    values = dict(zip(roles + missing, feeds))
    for k, result in enumerate(roles if sweep.sources else missing):
        factors = "xg" if result == "w" else "w"
        if not all_finite(*(values[role] for role in factors)):
            allow(trial, k, True, np.nan)
            free(trial, k, np.isnan(trial.want[k]))


@differs("Padding times infinity", "ResizeBilinearGrad|gradient of ResizeBilinear")
def _zero_weights(sweep, trial):
    free(trial, 0, np.isnan(trial.want[0]))


@differs("NaN in `LRN`", f"{_ANY}LRN")
def _keeps_to_the_window(sweep, trial):
    x = trial.feeds[0].astype(f64)
    attrs = {"beta": "0.5", **dict(re.findall(r"(\w+)=(\S+)", sweep.detail))}
    spoiled = np.isnan(trial.want[0]) & ~np.isfinite(x).all(-1, keepdims=True)
    if sweep.sources:
        return free(trial, 0, spoiled)
    radius = int(attrs["depth_radius"])
    squares = np.pad(x * x, [(0, 0)] * 3 + [(radius, radius)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, 2 * radius + 1, -1).sum(-1)
    state(trial, 0, spoiled, x * (1 + sums) ** -float(attrs["beta"]))


@differs("`Polygamma` of infinite order", f"{_ANY}Polygamma")
def _no_such_order(sweep, trial):
    state(trial, 0, np.isinf(trial.feeds[0]), np.nan)


@differs("`ResourceScatterDiv` by zero", "ResourceScatterDiv")
def _divides_by_zero(sweep, trial):
    trial.want = trial.want or [trial.feeds[0] / trial.feeds[1]]


@differs("Zeros in a half-precision `Unique`", "Unique(WithCounts)?")
def _zeros_are_equal(sweep, trial):
    x = trial.feeds[0]
    free_all(trial, x.dtype == f16 and len(set(np.signbit(x[x == 0]))) == 2)


@differs("Unused results of `FusedBatchNorm`", "FusedBatchNorm(V.)?")
def _reserved_space(sweep, trial):
    if "is_training=false" in sweep.detail:
        trial.want[3:5] = trial.feeds[3:5]


@differs("True gradients", "gradient of Cumprod")
def _at_a_zero(sweep, trial):
    free(trial, 0, trial.feeds[0] == 0)


@differs("True gradients", "gradient of Sign")
def _along_the_circle(sweep, trial):
    free(trial, 0, sweep.dtype in COMPLEX)


@differs("True gradients", "gradient of (MulNoNan|Xdivy|Xlogy|Xlog1py)")
def _conjugates(sweep, trial):
    """TensorFlow leaves out the derivative's conjugate. The weights that are finite are real."""
    if sweep.dtype in COMPLEX:
        for answers in [trial.want, trial.otherwise]:
            answers[:] = map(np.conj, answers)


@differs("True gradients", "gradient of SoftmaxCrossEntropyWithLogits")
def _labels_reach_the_second_result(sweep, trial):
    if len(trial.want) == 2:
        trial.want[1] = -(-trial.want[1] + trial.feeds[3])


@differs("True gradients", "gradient of UnsortedSegmentProd")
def _dropped_rows(sweep, trial):
    is_dropped = (_segment_ids(sweep) < 0).reshape(-1, *[1] * (trial.feeds[0].ndim - 1))
    free(trial, 0, np.isnan(trial.want[0]) & is_dropped)


@differs("True gradients", "gradient of RGBToHSV")
def _colours_without_a_slope(_, trial):
    """TensorFlow's formula holds only for positive, finite channels."""
    x, weights = trial.feeds
    is_plain = np.isfinite(x) & np.isfinite(weights) & (x > 0)
    free(trial, 0, ~is_plain.all(-1, keepdims=True))
