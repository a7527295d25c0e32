"""Decompositions of matrices, and linear systems."""

from functools import partial

import numpy as np
import tensorflow as tf

from conformance.dtypes import f32
from conformance.special_values import sweep as sweeps
from conformance.special_values.differences import (
    all_finite, differs, either_zero, free, free_all, state)

ELEMENTWISE = {}

_STEADY = "v3,3:2,0.25,-0.5,0.125,1.5,0.375,-0.625,0.25,1"

LINES = [
    ("Cholesky Lu SelfAdjointEigV2", _STEADY),
    ("CholeskyGrad", f"{_STEADY} x3,3"),
    ("Eig", "v2,2:3,0.25,0,-1 Tout=complex64"),
]

# Their lines there do not ask for the vectors, whose outputs TensorFlow then leaves uninitialised.
NOT_SHARED = {"SelfAdjointEigV2", "Eig"}

_ANY = "(gradient of )?"
_NOT_FINITE = "Matrices that are not finite"


def calls():
    """The notation has no constant of double beside matrices of float."""
    def build(matrix, rhs):
        return tf.raw_ops.MatrixSolveLs(matrix=matrix, rhs=rhs, l2_regularizer=0.25)

    values = [np.array([[2, 0.25], [-0.5, 1], [0.25, 0.75]], f32), np.array([[1], [2], [-1]], f32)]
    yield partial(sweeps.of_tensors, "MatrixSolveLs", "of floats", build, values, True)


@differs(_NOT_FINITE, f"{_ANY}Qr|CholeskyGrad|MatrixLogarithm|gradient of (Cholesky|.*SolveLs)")
def _spreads_in_its_own_way(sweep, trial):
    if trial.want and not all_finite(*trial.feeds, *trial.want):
        if sweep.subject == "MatrixLogarithm":
            return free(trial, 0, ~np.isfinite(trial.want[0]))
        free_all(trial, True)


@differs(_NOT_FINITE, f"{_ANY}SelfAdjointEigV2")
def _has_no_eigenvalues(sweep, trial):
    if not all_finite(np.tril(trial.feeds[0])):
        trial.want = trial.otherwise = trial.unspecified = None


@differs("Square roots of singular matrices", "MatrixSquareRoot")
def _singular_root(sweep, trial):
    if not trial.feeds[0].any():
        state(trial, 0, True, 0)
    elif all_finite(trial.feeds[0]) and np.linalg.matrix_rank(trial.feeds[0]) < 3:
        free_all(trial, True)


@differs("Square roots of singular matrices", "gradient of MatrixSquareRoot")
def _no_gradient_is_nan(sweep, trial):
    if trial.want is None or not all_finite(*trial.feeds):
        trial.want = [np.full_like(trial.feeds[0], np.nan)]


@differs("A failed Cholesky factorisation", "Cholesky")
def _zeros_above_the_diagonal(sweep, trial):
    state(trial, 0, np.triu(np.ones(trial.want[0].shape, bool), 1), 0)


@differs("A singular banded matrix", f"{_ANY}BandedTriangularSolve")
def _checks_the_whole_batch(sweep, trial):
    diagonal = trial.feeds[0][..., -1 if "lower=false" in sweep.detail else 0, :]
    if (diagonal == 0).any() or np.isnan(diagonal[..., 0]).any():
        trial.want = trial.otherwise = trial.unspecified = None


@differs("True gradients", "gradient of Tridiagonal(Solve|MatMul)")
def _ignored_elements_get_nothing(sweep, trial):
    is_solver = sweep.subject == "TridiagonalSolve"
    for k, row, column in [(0, 0, -1), (0, 2, 0)] if is_solver else [(0, 0, -1), (2, 0, 0)]:
        ignored = np.zeros(trial.want[k].shape, bool)
        ignored[..., row, column] = True
        state(trial, k, ignored & np.isnan(trial.want[k]), 0)


@differs(
    "The sign of a zero sum",
    "CholeskyGrad|Eig|MatrixSolveLs|SelfAdjointEigV2|Svd"
    "|gradient of (Cholesky|Eig|Qr|Svd|MatrixInverse"
    "|LogMatrixDeterminant|MatrixSquareRoot|SelfAdjointEigV2"
    "|Tridiagonal.*|(Matrix|Banded).*Solve.*)",
)
def _either_zero_unless_refused(sweep, trial):
    if trial.want:
        either_zero(sweep, trial)
