"""Special functions."""

from conformance.special_values import differences

_UNARY = """BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1
    BesselK1e BesselY0 BesselY1 Dawsn Erfinv Expint FresnelCos FresnelSin Ndtri Spence""".split()
_BINARY = "Igamma Igammac IgammaGradA NextAfter RandomGammaGrad Zeta".split()
ELEMENTWISE = dict.fromkeys(_UNARY, 1) | dict.fromkeys(_BINARY, 2) | {"Betainc": 3}
LINES = []
