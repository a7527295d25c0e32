"""Bessel functions, integrals, quantiles, and the incomplete gamma and beta functions."""

import numpy as np
import tensorflow as tf

from conformance.dtypes import f16, f32, f64

_ANYWHERE = "BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 Dawsn FresnelCos FresnelSin"
_POSITIVE = "BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Expint Spence"


def record(c):
    for dtype in [f32, f64]:
        _of_one(c, dtype)
        _of_several(c, dtype)
    for op in ["BesselI0e", "BesselJ1", "BesselK0"]:
        c.op(op, x=c.x([2, 5], f16, 0.1, 4))
    c.op("Dawsn", x=c.x([0, 3]))
    c.bad("Betainc", "[2]", "[3]", a=c.x([2]), b=c.x([3]), x=c.x([]))
    c.bad("Betainc", "[2,1]", "[2,2]", a=c.x([2, 1]), b=c.x([2, 2]), x=c.x([2, 2]))
    c.bad("Zeta", "[2]", "[3]", x=c.x([2]), q=c.x([3]))


def _of_one(c, dtype):
    def sizes():
        return np.concatenate([np.exp(c.array([12], f64, -12, 0)), c.array([20], f64, 1, 45)])

    for op in _ANYWHERE.split():
        c.op(op, x=c.feed(sizes() * c.rng.choice([-1, 1], 32), dtype), _slack=10)
    for op in _POSITIVE.split():
        c.op(op, x=c.feed(sizes(), dtype), _slack=10)
    c.op("Erfinv", x=c.x([30], dtype, -0.99, 0.99))
    c.op("Ndtri", x=c.feed([*c.array([20], f64, 0, 1), 1e-5, 1e-30, 0.5, 0.99999], dtype))


def _of_several(c, dtype):
    for op in ["Igamma", "Igammac", "IgammaGradA"]:
        c.op(op, a=c.x([5, 1], dtype, 0.1, 12), x=c.x([6], dtype, 0.01, 15))
    c.op("RandomGammaGrad", alpha=c.x([5, 1], dtype, 0.1, 12), sample=c.x([6], dtype, 0.01, 15))
    for a, b, x in [([9], [9], [9]), ([], [2, 3], []), ([4], [], [4]), ([], [], [])]:
        c.op("Betainc", a=c.x(a, dtype, 0.1, 9), b=c.x(b, dtype, 0.1, 9), x=c.x(x, dtype, 0, 1))
    c.op("Zeta", x=c.x([4, 1], dtype, 1.1, 9), q=c.x([5], dtype, 0.2, 30))
    c.op("Zeta", x=c.feed([[2], [3], [2.5], [1], [0.5]], dtype),
         q=c.feed([-0.3, -4.25, -2, 0, -6.8], dtype))
    c.graph("NextAfter", _gap, c.x([3, 4], dtype), c.x([4], dtype))


def _gap(start, goal):
    """The step in units that the comparison does not take for rounding."""
    return (tf.math.nextafter(start, goal) - start) / np.finfo(start.dtype.as_numpy_dtype).eps
