"""Special functions."""

import numpy as np

from conformance.special_values import differences

_UNARY = """BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1
    BesselK1e BesselY0 BesselY1 Dawsn Erfinv Expint FresnelCos FresnelSin Ndtri Spence""".split()
_BINARY = "Igamma Igammac IgammaGradA NextAfter RandomGammaGrad Zeta".split()
ELEMENTWISE = dict.fromkeys(_UNARY, 1) | dict.fromkeys(_BINARY, 2) | {"Betainc": 3}
LINES = []


@differences.differs("`BesselY1` at 0", "BesselY1|gradient of BesselY[01]")
def _pole(sweep, trial):
    at_zero = trial.feeds[0] == 0
    if sweep.sources:
        return differences.free(trial, 0, at_zero)
    differences.state(trial, 0, at_zero, -np.inf)


@differences.differs("True gradients", "gradient of BesselI1")
def _slope_at_zero(sweep, trial):
    differences.state(trial, 0, trial.feeds[0] == 0, trial.feeds[1] / 2)
