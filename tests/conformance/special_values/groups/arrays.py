"""Updates of rows, order statistics, histograms, and sums in logarithms."""

from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla

from conformance.dtypes import f16, f32, f64
from conformance.special_values import differences, sweep, trials

raw = tf.raw_ops

ELEMENTWISE = {}

LINES = [
    ("NthElement", "p2 i:0"), ("NthElement", "p5 i:2"),
    ("CumulativeLogsumexp", "p3 i:1"), ("CumulativeLogsumexp", "q2 i:0 exclusive=true"),
    ("IsotonicRegression", "p3"),
    ("HistogramFixedWidth", "x5 k:-1,1 i:4"),
    ("UniqueV2 UniqueWithCountsV2", "x4,2:0,0 i:0,"),
    ("ToBool", "x"), ("ParallelConcat", "x1,2 x1,2 shape=2,2"),
]
# TensorFlow no longer builds these.
NOT_SHARED = "BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag BatchMatrixBandPart".split()

_ROWS_BY_COLUMNS = dict(dimension_numbers=b"\x0a\x01\x01\x12\x01\x00", precision_config=b"")


def _parsed_default(x):
    keys = ["context_sparse_keys", "feature_list_sparse_keys", "feature_list_dense_keys",
            "feature_list_dense_missing_assumed_empty"]
    return raw.ParseSequenceExample(
        serialized=[""], debug_name=[""], context_dense_defaults=[x], context_dense_keys=["a"],
        context_dense_shapes=[[2, 2]], Ncontext_dense=1, **dict.fromkeys(keys, []))


def _updated(op, x):
    """TensorFlow writes over its input, which must therefore not be the feed."""
    return getattr(raw, op)(x=raw.DeepCopy(x=x), i=[1, 0], v=x)


_OF_A_MATRIX = {
    **{op: partial(_updated, op) for op in ["InplaceUpdate", "InplaceAdd", "InplaceSub"]},
    "fingerprint": tf.fingerprint,
    "parsed_default": _parsed_default,
    "xla_dot": lambda x: xla.xla_dot(x, x, **_ROWS_BY_COLUMNS),
    "xla_dot_v2": lambda x: xla.xla_dot_v2(x, x, preferred_element_type=f32, **_ROWS_BY_COLUMNS),
}


def calls():
    for name, build in _OF_A_MATRIX.items():
        x = trials.ordinary_values([2, 2], -1, 1, sweep.generator(name))
        yield partial(sweep.of_tensors, name, "", build, [np.array(x, f32)], False)


@differences.differs("NaN in `TopKV2`", "(gradient of )?NthElement")
def _nth_with_nan_last(one, trial):
    x, n = trial.feeds[0].astype(f64), int(one.detail.split()[1].partition(":")[2])
    chosen = np.sort(x)[..., -1 - n if "reverse" in one.detail else n]
    where = np.isnan(x).any(-1)
    if not one.sources:
        return differences.state(trial, 0, where, chosen)
    wins = x == chosen[..., None]
    shares = wins / wins.sum(-1, keepdims=True) * trial.feeds[1][..., None]
    differences.state(trial, 0, where[..., None], shares)


@differences.differs("NaN in `TopKV2`", "(gradient of )?ApproxTopK")
def _top_with_nan_first(one, trial):
    x = trial.feeds[0].astype(f64)
    order, where = np.lexsort((-x, ~np.isnan(x)))[..., :2], np.isnan(x).any(-1, keepdims=True)
    if one.sources:
        gradient = np.zeros_like(x)
        np.put_along_axis(gradient, order, trial.feeds[1] + 0.0, -1)
        return differences.state(trial, 0, where, gradient)
    differences.state(trial, 0, where, np.take_along_axis(x, order, -1))
    differences.state(trial, 1, where, order)


differences.differs("The sign of a zero sum", "(gradient of )?SparseMatMul|xla_dot(_v2)?")(
    differences.either_zero)
differences.differs("The extreme of 0 and -0", "NthElement")(differences.either_zero)


@differences.differs("Zeros in a half-precision `Unique`", "Unique(WithCounts)?V2")
def _zeros_are_equal(one, trial):
    x = trial.feeds[0]
    differences.free_all(trial, x.dtype == f16 and len(set(np.signbit(x[x == 0]))) == 2)


@differences.differs("NaN in `CumulativeLogsumexp`", "(gradient of )?CumulativeLogsumexp")
def _sums_keep_nan(one, trial):
    x, axis = trial.feeds[0].astype(f64), int(one.detail.split()[1].partition(":")[2])
    if one.sources:
        spoiled = np.isnan(x) | (x == np.inf) | np.isinf(trial.feeds[1])
        rows = spoiled.any(axis, keepdims=True)
        return differences.free(trial, 0, np.broadcast_to(rows, x.shape))
    order = slice(None, None, -1 if "reverse" in one.detail else 1)
    sums = np.logaddexp.accumulate(np.moveaxis(x, axis, 0)[order])
    if "exclusive" in one.detail:
        sums = np.concatenate([np.full_like(sums[:1], -np.inf), sums[:-1]])
    sums = np.moveaxis(sums[order], 0, axis)
    differences.state(trial, 0, np.isnan(sums) | (sums == np.inf), sums)
