"""The ops on sparse and ragged tensors."""

from functools import partial

import numpy as np
import tensorflow as tf

from conformance.cases.ragged import boxed, unboxed
from conformance.dtypes import f32, i64
from conformance.special_values import differences, sweep, trials

ELEMENTWISE = {}

_PAIR = "l3,1:0,1,3 x3 l:4, l3,1:1,2,3 x3 l:4,"
_MATRIX = "l4,2:0,0,0,1,0,2,2,1 x4 l:3,3"
_SEGMENTS = " ".join(
    f"SparseSegment{name}{form}" for name in ["Sum", "Mean", "SqrtN"] for form in ["Grad", "GradV2"]
)

LINES = [
    ("SparseSparseMaximum SparseSparseMinimum", _PAIR),
    ("SparseReduceMax SparseReduceMaxSparse SparseReduceSumSparse", f"{_MATRIX} i:1"),
    (_SEGMENTS, "x2,2 i:2,0,2 i:0,0,1 i:4"),
    ("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", "l:2,0 x4"),
    ("SparseSliceGrad", "x2 l3,1:0,1,2 l:1, l2,1:0,1"),
    ("SerializeSparse SerializeManySparse", _MATRIX),
    ("EditDistance", f"{_MATRIX} {_MATRIX}"),
    ("DenseCountSparseOutput", "i:0,2,2 x3 binary_output=false"),
    ("SparseCountSparseOutput", "l3,1:0,1,2 i:0,2,2 l:3, x3 binary_output=false"),
    ("RaggedCountSparseOutput", "l:0,3 i:0,2,2 x3 binary_output=false"),
]
# The notation has no way to tell its three lists apart.
NOT_SHARED = ["SparseConcat"]


def _joined(x):
    part = tf.SparseTensor([[0, 0], [0, 1], [1, 1]], x, [2, 2])
    return tf.sparse.concat(1, [part, part]).values


def _through_a_variant(x):
    return unboxed(boxed([np.array([0, 1, 3], i64)], x), 1, 1, f32)[-1]


def calls():
    x = np.array(trials.ordinary_values([3], -1, 1, sweep.generator("ragged_variant")), f32)
    for gradient in [False, True]:
        yield partial(sweep.of_tensors, "ragged_variant", "", _through_a_variant, [x], gradient)
    yield partial(sweep.of_tensors, "SparseConcat", "", _joined, [x], False)


differences.differs("The sign of a zero sum", "gradient of RaggedTensorToTensor")(
    differences.either_zero)
differences.differs("The extreme of 0 and -0", "SparseSparseM..imum|SparseReduceMax.*")(
    differences.either_zero)


@differences.differs("NaN in a segment", "SparseReduceMax.*")
def _rows_keep_nan(sweep, trial):
    is_nan = np.isnan(trial.feeds[0])
    first, last = is_nan[:3].any(), is_nan[3]
    if sweep.subject == "SparseReduceMax":
        differences.state(trial, 0, np.array([first, False, last]), np.nan)
    else:
        differences.state(trial, 1, np.array([first, last]), np.nan)


@differences.differs("`ResourceScatterDiv` by zero", "SparseDenseCwiseDiv")
def _divides_by_zero(sweep, trial):
    values, dense = trial.feeds
    trial.want = trial.want or [values / np.broadcast_to(dense, [2, 3])[[0, 0, 1], [0, 2, 2]]]
