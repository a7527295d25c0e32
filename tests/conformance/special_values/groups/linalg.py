"""Decompositions of matrices, and linear systems."""

import numpy as np

from conformance.special_values.differences import all_finite, allow, differs, free, free_all

ELEMENTWISE = {}

_STEADY = "v3,3:2,0.25,-0.5,0.125,1.5,0.375,-0.625,0.25,1"

LINES = [
    ("Cholesky Lu", _STEADY),
    ("CholeskyGrad", f"{_STEADY} x3,3"),
    ("Eig", "v2,2:3,0.25,0,-1 Tout=complex64"),
]

# Where the vectors are not asked for, TensorFlow leaves their outputs uninitialised.
NOT_SHARED = {"SelfAdjointEigV2", "Eig"}
LINES += [("SelfAdjointEigV2", _STEADY)]
