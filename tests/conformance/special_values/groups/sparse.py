"""The ops on sparse and ragged tensors."""

from functools import partial

import numpy as np

from conformance.cases.ragged import boxed, unboxed
from conformance.dtypes import f32, i64
from conformance.special_values import sweep, trials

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


def _through_a_variant(x):
    return unboxed(boxed([np.array([0, 1, 3], i64)], x), 1, 1, f32)[-1]


def calls():
    x = np.array(trials.ordinary_values([3], -1, 1, sweep.generator("ragged_variant")), f32)
    for gradient in [False, True]:
        yield partial(sweep.of_tensors, "ragged_variant", "", _through_a_variant, [x], gradient)
