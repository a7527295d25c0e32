"""Decompositions of matrices, linear systems, and functions of matrices."""

from itertools import product

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

from conformance import recorder
from conformance.dtypes import FLOATS, INTS, c64, c128, f16, f32, f64

la = tf.linalg
_TYPES = [f32, f64, c64, c128]


def record(c):
    for dtype in _TYPES:
        for batch, n in [([2, 1], c.int(1, 2)), ([], c.int(3, 5))]:
            _square(c, dtype, batch, n)
        _rectangular(c, dtype)
        _banded(c, dtype)
    # These are too large to be kept, and serve the comparison with a live TensorFlow.
    for dtype in _TYPES:
        _square(c, dtype, [], c.int(100, 160))
    _square(c, f32, [], 12)
    _graphs(c)
    _retired(c)
    _odd(c)
    _mistakes(c)


def _adjoint(a):
    return np.conj(np.swapaxes(a, -1, -2))


def _steady(c, dtype, batch, n):
    """A matrix whose eigenvalues lie around 3."""
    return (c.array([*batch, n, n], dtype, -1, 1) / n ** 0.5 + 3 * np.eye(n)).astype(dtype)


def _flag(c):
    return c.pick([False, True])


def _square(c, dtype, batch, n):
    steady = _steady(c, dtype, batch, n)
    shuffled = c.feed(steady[..., c.rng.permutation(n), :])
    # What lies above the diagonal must not be read.
    positive = np.tril(steady @ _adjoint(steady)) + np.triu(np.full([n, n], 7), 1)
    positive, rhs = c.feed(positive, dtype), c.x([*batch, n, c.pick([1, 2, 7, n])], dtype)
    c.op("Cholesky", input=positive, _slack=10)
    c.op("Lu", input=shuffled, output_idx_type=c.pick([tf.int32, tf.int64]), _slack=10)
    c.op("MatrixInverse", input=shuffled, adjoint=_flag(c), _slack=10)
    c.op("MatrixSolve", matrix=shuffled, rhs=rhs, adjoint=_flag(c), _slack=10)
    c.op("MatrixTriangularSolve", matrix=c.feed(steady), rhs=rhs, lower=_flag(c), adjoint=_flag(c),
         _slack=10)
    c.op("MatrixDeterminant", input=c.feed(shuffled.value / 3, dtype), _slack=30)
    c.op("LogMatrixDeterminant", input=shuffled, _slack=10)
    c.op("MatrixSquareRoot", input=c.feed(steady), _slack=100)
    if dtype in (c64, c128):
        c.op("MatrixLogarithm", input=c.feed(steady), _slack=100)
    else:
        c.op("CholeskyGrad", l=c.feed(steady), grad=c.x(steady.shape, dtype), _slack=10)

    def hermitian(a):
        e, v = la.eigh(a)
        return e, la.eigvalsh(a), tf.matmul(v * e[..., None, :], v, adjoint_b=True)

    def general(a):
        e, v = la.eig(a)
        residual = tf.cast(a, v.dtype) @ v - v * e[..., None, :]
        # Only a complex matrix has its eigenvalues in a defined order.
        order = tf.identity if a.dtype.is_complex else tf.sort
        sizes = [order(tf.abs(values)) for values in (e, la.eigvals(a))]
        return *sizes, 1 + tf.abs(residual), tf.norm(tf.abs(v), axis=-2)

    c.graph("eigh", hermitian, positive, slack=300)
    c.graph("eig", general, c.feed(steady), slack=100)


def _rectangular(c, dtype):
    for (m, n), batch in [((3, 3), []), ((5, 2), [2]), ((2, 4), [])]:
        a = c.x([*batch, m, n], dtype)
        c.op("Qr", input=a, full_matrices=_flag(c), _slack=10)
        c.op("MatrixSolveLs", matrix=a, rhs=c.x([*batch, m, 2], dtype),
             l2_regularizer=c.p(0.5, f64), _slack=100)
        low_rank = c.feed(np.outer(np.arange(m), 2 ** np.arange(n)), dtype)
        c.op("MatrixSolveLs", matrix=c.pick([c.x([m, n], dtype), low_rank]),
             rhs=c.x([m, 2], dtype), l2_regularizer=c.p(0, f64), fast=False, _slack=100)
        c.op("Svd", input=a, compute_uv=False, _keep=1, _slack=10)
        # The vectors have TensorFlow's signs. In complex64 their phases may depend on rounding.
        if dtype != c64:
            c.op("Svd", input=a, full_matrices=_flag(c), _slack=300)


def _banded(c, dtype):
    for lower, adjoint in product([False, True], repeat=2):
        n, bands = c.int(3, 6), c.int(1, 3)
        c.op("BandedTriangularSolve", matrix=c.x([c.int(1, 2), bands, n], dtype, 1, 2),
             rhs=c.x([2, n, c.pick([1, 2, 5])], dtype), lower=lower, adjoint=adjoint, _slack=10)
    c.op("MatrixTriangularSolve", matrix=c.x([2, 1, 2, 2], dtype, 1, 2), rhs=c.x([3, 2, 1], dtype))
    for n, sides in [(1, 2), (2, 1), (5, 9)]:
        diagonals = c.array([3, n], dtype, 1, 2) * np.array([[1], [c.pick([0.1, 4])], [-1]], dtype)
        rhs = c.x([n, sides], dtype)
        pivoting = dict(c.pick([{}, {"partial_pivoting": False}, {"perturb_singular": True}]))
        c.op("TridiagonalSolve", diagonals=c.feed(diagonals), rhs=rhs, **pivoting, _slack=100)
        upper, main, lower = (c.x([1, n], dtype) for _ in range(3))
        c.op("TridiagonalMatMul", superdiag=upper, maindiag=main, subdiag=lower, rhs=rhs)


def _graphs(c):
    """What TensorFlow builds from these ops in Python."""
    steady = _steady(c, f64, [2], 3)
    square, positive = c.feed(steady), c.feed(steady @ _adjoint(steady))
    low_rank = c.feed(np.outer([1, 2, 3, 4], [1, 0, 2]), f64)
    c.graph("expm", la.expm, square, slack=30)
    c.graph("pinv", lambda a: (la.pinv(a), la.matrix_rank(a)), low_rank, slack=30)
    c.graph("logdet", la.logdet, positive, slack=10)
    c.graph("lstsq", lambda a: la.lstsq(a, a * a, 0.5), square, slack=30)
    c.graph("lu_solve", lambda a: la.lu_solve(*la.lu(a), a * a), square, slack=30)
    c.graph("norm", lambda a: tf.norm(a, 2, [-2, -1]), square, slack=10, declared="static")

    def tridiagonal(main, other):
        e, v = la.eigh_tridiagonal(main, other, eigvals_only=False)
        return e, tf.abs(v)

    c.graph("eigh_tridiagonal", tridiagonal, c.x([5], f64), c.x([4], f64), slack=1000,
            declared="static")
    for dtype in FLOATS + INTS:
        c.op("Cross", a=c.x([2, 3], dtype), b=c.x([2, 3], dtype))
    c.op("MatrixInverse", input=c.feed(steady, f16), _slack=10)
    c.op("Qr", input=c.feed(steady, f16), _slack=10)


def _retired(c):
    """Ops that only an old GraphDef may hold, and that Python cannot build."""
    steady = _steady(c, f64, [2], 2)
    positive, rhs = steady @ _adjoint(steady), c.array([2, 2, 1], f64)
    for op, outputs, *inputs in [
        ("BatchCholesky", 1, positive), ("BatchCholeskyGrad", 1, steady, positive),
        ("BatchMatrixDeterminant", 1, steady), ("BatchMatrixInverse", 1, steady),
        ("BatchMatrixSolve", 1, steady, rhs), ("BatchMatrixTriangularSolve", 1, steady, rhs),
        ("BatchMatrixSolveLs", 1, steady, rhs, np.array(0.5)), ("BatchSvd", 3, steady),
        ("SelfAdjointEig", 1, c.array([3, 3], f64)), ("BatchSelfAdjointEig", 1, positive),
        ("BatchSelfAdjointEigV2", 2, positive), ("MatrixExponential", 1, steady),
    ]:
        graph, double = tf.compat.v1.GraphDef(), tf.float64.as_datatype_enum
        feeds = {f"in{i}:0": value for i, value in enumerate(inputs)}
        names = [name.partition(":")[0] for name in feeds]
        for name in names:
            graph.node.add(name=name, op="Placeholder").attr["dtype"].type = double
        graph.node.add(name="op", op=op, input=names).attr["T"].type = double
        fetches = [f"op:{i}" for i in range(outputs)]
        want, _ = recorder.run(recorder.Case(op, graph.SerializeToString(), feeds, fetches, None))
        c.text(op, text_format.MessageToString(graph), fetches, want, **feeds)


def _odd(c):
    singular, indefinite = c.feed([[1, 2], [2, 4]], f32), c.feed([[[1, 2], [2, 1]], np.eye(2)], f32)
    for op in ["MatrixDeterminant", "LogMatrixDeterminant", "Cholesky", "MatrixSquareRoot"]:
        c.op(op, input=singular if "Det" in op else c.feed(np.eye(2), f32))
        c.op(op, input=c.x([2, 0, 0]))
        c.op(op, input=c.x([0, 2, 2]))
    # Where it fails, TensorFlow leaves the upper triangle uninitialised.
    c.graph("indefinite", lambda a: (la.band_part(la.cholesky(a), -1, 0), la.sqrtm(a)), indefinite)
    c.op("LogMatrixDeterminant", input=c.feed(np.diag([1e30, -1e30, 1e30]), f32))
    c.op("MatrixTriangularSolve", matrix=c.feed([[0, 0], [1, 1]], f32), rhs=c.x([2, 1]))
    c.op("MatrixSquareRoot", input=c.feed([[0, -1], [1, 0]], f32), _slack=10)
    c.op("MatrixLogarithm", input=c.feed([[-1, 0], [1, 2]], c128), _slack=10)
    c.op("Eig", input=c.feed([[2, 1], [0, -3]], f32), Tout=tf.complex64, _slack=10)
    c.op("Svd", input=c.feed([[1, np.nan], [2, 4]], f32))
    for op, shape in product(["Qr", "Svd"], [[2, 0], [0, 2]]):
        c.op(op, input=c.x(shape), full_matrices=True)
    for pivoting in [False, True]:
        c.op("TridiagonalSolve", diagonals=c.feed([[1, 0], [1, 1], [0, 1]], f32), rhs=c.x([2, 1]),
             partial_pivoting=pivoting)


def _mistakes(c):
    batch = c.feed([[np.eye(2), np.eye(2)], [[[1, 2], [2, 4]], np.eye(2)]], f32)
    for op in ["MatrixInverse", "Lu"]:
        c.bad(op, "not invertible", "[1,0]", input=batch)
    c.bad("MatrixSolve", "not invertible", "[1,0]", matrix=batch, rhs=c.x([2, 2, 2, 1]))
    c.bad("BandedTriangularSolve", "not invertible", matrix=c.feed([[1, 0]], f32), rhs=c.x([2, 1]))
    for op in ["Cholesky", "MatrixDeterminant", "SelfAdjointEigV2", "MatrixSquareRoot"]:
        c.bad(op, "square", "[2,3]", input=c.x([2, 3]))
    c.bad("Svd", "rank", "[3]", input=c.x([3]))
    c.bad("SelfAdjointEigV2", "NaN", input=c.feed([[1, 0], [np.nan, 1]], f32))
    c.bad("Eig", "NaN", input=c.feed([[1, 0], [np.nan, 1]], f32), Tout=tf.complex64)
    c.bad("Eig", "complex128", input=c.x([2, 2], f64), Tout=tf.complex64)
    c.bad("MatrixSolve", "2 rows", "[3,1]", matrix=c.x([2, 2]), rhs=c.x([3, 1]))
    c.bad("MatrixSolve", "batch", "[1,2,2]", matrix=c.x([1, 2, 2]), rhs=c.x([3, 2, 1]))
    c.bad("MatrixTriangularSolve", "broadcast", matrix=c.x([2, 2, 2]), rhs=c.x([3, 2, 1]))
    for mention, matrix, regularizer in [("-1", np.eye(2), -1), ("rank", np.zeros([2, 2]), 0)]:
        c.bad("MatrixSolveLs", mention, matrix=c.feed(matrix, f32), rhs=c.x([2, 1]),
              l2_regularizer=c.feed(regularizer, f64))
    c.bad("TridiagonalSolve", "3 rows", "[2,4]", diagonals=c.x([2, 4]), rhs=c.x([4, 1]))
    c.bad("Cross", "must be 3", "[4,2]", a=c.x([4, 2]), b=c.x([4, 2]))
