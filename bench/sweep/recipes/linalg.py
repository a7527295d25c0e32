"""Decompositions of matrices, and linear systems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from sweep.recipe import Build, Family

if TYPE_CHECKING:
    from sweep.maker import Maker

LINEAR_ALGEBRA = Family("linalg")
_add = LINEAR_ALGEBRA.add

UNTIMED = {
    "TensorFlow no longer builds it": """BatchCholesky BatchCholeskyGrad BatchMatrixDeterminant
        BatchMatrixInverse BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve
        BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd MatrixExponential SelfAdjointEig""",
}


def _positive(m: Maker, shape: list[int]) -> Any:
    """Hermitian matrices whose eigenvalues lie around 1, so that determinants stay finite."""
    noise = m.array(shape, -0.2, 0.2)
    side = noise.shape[-1]
    both = (noise + noise.swapaxes(-1, -2).conj()) / side ** 0.5
    return m.feed(m.typed(both + [[i == j for j in range(side)] for i in range(side)]))


def _forms(build: Callable[[Maker, Any], Any]) -> dict[str, Any]:
    """One matrix, and a batch of small ones."""
    def form(shape: list[int]) -> Build:
        return lambda m: build(m, _positive(m, shape))
    return {"one": form([-1, -1]), "many": form([-1, 4, 4])}


def _sides(m: Maker, a: Any) -> Any:
    return m.x([*a.shape[:-1], 4])


def _with_vectors(m: Maker, a: Any) -> Any:
    """Only the values are checked, since the vectors' signs may differ from TensorFlow's."""
    results = m.op(a)
    m.checked = results[0]
    return results


def _eig(m: Maker, a: Any) -> Any:
    results = m.op(a, "complex64" if m.dtype in ("float32", "complex64") else "complex128")
    m.checked = m.tf.sort(m.tf.abs(results[0]))
    return results


_add("Cholesky Lu MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSquareRoot "
     "MatrixLogarithm Qr", slack=300, **_forms(lambda m, a: m.op(a)))
_add("CholeskyGrad", slack=100, **_forms(lambda m, a: m.op(a, m.x(list(a.shape)))))
_add("MatrixSolve MatrixTriangularSolve", slack=100, **_forms(lambda m, a: m.op(a, _sides(m, a))))
_add("MatrixSolveLs", slack=100, **_forms(lambda m, a: m.op(a, _sides(m, a), 0.5)))
_add("SelfAdjointEigV2 Svd", slack=300, **_forms(_with_vectors))
_add("Eig", slack=300, **_forms(_eig))
_add("Cross", lambda m: m.op(m.x([-1, 3]), m.x([-1, 3])))


def _bands(m: Maker, weights: list[float], sides: int) -> tuple[Any, Any]:
    """Diagonals of about these sizes, and right-hand sides for them."""
    n = m.shape(-1, sides)[0]
    return m.typed(m.array([len(weights), n], 1, 2) * [[w] for w in weights]), m.x([n, sides])


def _banded_solve(weights: list[float], sides: int) -> Build:
    def build(m: Maker) -> Any:
        bands, rhs = _bands(m, weights, sides)
        return m.op(m.feed(bands), rhs)
    return build


def _tridiagonal_product(sides: int) -> Build:
    def build(m: Maker) -> Any:
        bands, rhs = _bands(m, [1, 1, 1], sides)
        return m.op(*(m.feed(band[None]) for band in bands), rhs)
    return build


_add("BandedTriangularSolve", narrow=_banded_solve([8, 1, 1], 1), wide=_banded_solve([8, 1, 1], 32))
_add("TridiagonalSolve", narrow=_banded_solve([1, 8, 1], 1), wide=_banded_solve([1, 8, 1], 32))
_add("TridiagonalMatMul", narrow=_tridiagonal_product(1), wide=_tridiagonal_product(32))
