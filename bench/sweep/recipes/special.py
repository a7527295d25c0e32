"""Special functions, and random numbers with parameters or from a generator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from sweep.recipe import Build, Family

if TYPE_CHECKING:
    from sweep.maker import Maker

SPECIAL, SAMPLING = Family("special"), Family("sampling")
UNTIMED = {
    "They only move a counter on.": "RngReadAndSkip RngSkip",
    "TensorFlow no longer builds it.": "RandomPoisson",
}

_add = SPECIAL.add
_add("""BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 Dawsn FresnelCos FresnelSin""",
     lambda m: m.op(m.x(low=-6, high=6)))
_add("BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Expint Spence",
     lambda m: m.op(m.x(low=0.2, high=9)))
_add("Erfinv Ndtri", lambda m: m.op(m.x(low=0.02, high=0.98)))
_add("Igamma Igammac IgammaGradA RandomGammaGrad Zeta",
     lambda m: m.op(m.x(low=1.2, high=9), m.x(low=0.2, high=9)))
_add("Betainc", lambda m: m.op(m.x(low=0.2, high=9), m.x(low=0.2, high=9), m.x(low=0, high=1)))
_add("NextAfter", lambda m: m.op(m.x(), m.x()))


def _by_mean(draw: Build, mean: float) -> Build:
    """The numbers are not TensorFlow's, so the check is that their mean is about right."""
    def build(m: Maker) -> Any:
        samples = draw(m)
        m.checked = m.tf.round(m.tf.reduce_mean(m.tf.cast(samples, "float64")) / mean * 4)
        return samples
    return build


def _seed(m: Maker) -> Any:
    return m.indices([2], 9999)


def _philox(m: Maker) -> list[Any]:
    return [m.indices([1], 9999, "uint64"), m.indices([2], 9999, "uint64"), 1]


def _generator(m: Maker) -> list[Any]:
    """A variable with a counter and a key, and the algorithm's number."""
    handle = m.raw.VarHandleOp(dtype="int64", shape=[3], shared_name="generator")
    m.first(m.raw.AssignVariableOp(resource=handle, value=m.indices([3], 9999, "int64")))
    return [handle, 1]


def _bounds(m: Maker) -> list[Any]:
    return [m.typed(value) for value in (3, 1, 2, 4)]


def _candidates(m: Maker, *more: Any, **attrs: Any) -> Any:
    return m.op(m.indices([m.n // 2, 1], m.n // 2, "int64"), 1, m.n // 2, True, *more, seed=1,
                **attrs)


_add = SAMPLING.add
_DRAWS: dict[str, tuple[Callable[[Maker], Any], float]] = {
    "RandomGamma": (lambda m: m.op([m.n], m.typed(2.5), seed=1), 2.5),
    "StatelessRandomGammaV2": (lambda m: m.op([m.n], _seed(m), m.typed(2.5)), 2.5),
    "StatelessRandomGammaV3": (lambda m: m.op([m.n], *_philox(m), m.typed(2.5)), 2.5),
    "RandomPoissonV2": (lambda m: m.op([m.n], 4.0, dtype=m.dtype, seed=1), 4),
    "StatelessRandomPoisson": (lambda m: m.op([m.n], _seed(m), 40.0, m.dtype), 40),
    "StatelessRandomBinomial": (lambda m: m.op([m.n], _seed(m), 30.0, 0.2, dtype=m.dtype), 6),
    "StatefulRandomBinomial":
        (lambda m: m.op(*_generator(m), [m.n], 300.0, 0.2, dtype=m.dtype), 60),
    "ParameterizedTruncatedNormal": (lambda m: m.op([m.n], *_bounds(m), seed=1), 3),
    "StatelessParameterizedTruncatedNormal": (lambda m: m.op([m.n], _seed(m), *_bounds(m)), 3),
}
for _op, (_draw, _mean) in _DRAWS.items():
    _add(_op, _by_mean(_draw, _mean), types="T" if _op == "RandomGamma" else "dtype")
_add("StatefulUniform StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniformFullInt",
     lambda m: m.op(*_generator(m), [m.n], dtype=m.dtype), types="dtype")
_add("StatefulUniformInt", lambda m: m.op(*_generator(m), [m.n], m.typed(0), m.typed(1000)),
     types="dtype")
_add("StatelessRandomUniformFullInt", lambda m: m.op([m.n], _seed(m), dtype=m.dtype), types="dtype")
_add("NonDeterministicInts", _by_mean(lambda m: m.op([m.n], dtype=m.dtype), 1e30), types="dtype")
_add("StatelessShuffle", lambda m: m.op(m.x(), *_philox(m)))
_add("AllCandidateSampler", _candidates, types=["int64"])
_add("UniformCandidateSampler LogUniformCandidateSampler", lambda m: _candidates(m, 50 * m.n),
     types=["int64"])
_add("FixedUnigramCandidateSampler",
     lambda m: _candidates(m, m.n, unigrams=list(range(1, m.n + 1))), types=["int64"])
_add("ComputeAccidentalHits",
     lambda m: m.op(m.indices([-1, 2], m.n, "int64"), m.indices([m.n // 8], m.n, "int64"), 2),
     types=["int64"])
