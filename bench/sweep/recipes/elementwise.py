"""Ops that compute each element from the elements at the same place."""

from sweep.recipe import Build, Family
from sweep.recipes.types import BOOL, COMPLEX, FLOAT, FLOATS, NUMBERS, PARTS

ELEMENTWISE, CASTS = Family("elementwise"), Family("cast")
_add = ELEMENTWISE.add


def _operands(count: int, low: float = -3, high: float = 3) -> Build:
    return lambda m: m.op(*(m.x([-1], low, high) for _ in range(count)))


def _cast_to(dtype: str) -> Build:
    return lambda m: m.op(m.x([-1], 0, 99), dtype)


_add("""Abs Neg Sign Square Ceil Floor Rint Exp Expm1 Sin Cos Sinh Cosh Tanh Atan Asinh Erf
     Erfc Sigmoid Softplus Softsign Elu Selu Relu Relu6 LeakyRelu IsFinite IsInf IsNan Invert
     Conj""", _operands(1))
_add("Real Imag Angle ComplexAbs", lambda m: m.op(m.x([-1]), PARTS[m.dtype]))
_add("Complex", lambda m: m.op(m.x([-1], dtype=PARTS[m.dtype]), m.x([-1], dtype=PARTS[m.dtype]),
                               m.dtype), types=COMPLEX)
_add("Round", _operands(1), types=FLOATS)  # TensorFlow rounds every integer to 0.
_add("Tan Asin Acos Atanh", _operands(1, -0.9, 0.9))
_add("Log Log1p Sqrt Rsqrt Inv Reciprocal", _operands(1, 0.1))
_add("Acosh Lgamma Digamma", _operands(1, 3, 9))
_add("""Add AddV2 Sub Mul MulNoNan Maximum Minimum SquaredDifference Atan2 Equal NotEqual
     Less LessEqual Greater GreaterEqual ApproximateEqual BitwiseAnd BitwiseOr BitwiseXor EluGrad
     SeluGrad ReluGrad Relu6Grad LeakyReluGrad SigmoidGrad TanhGrad SoftplusGrad SoftsignGrad
     InvGrad ReciprocalGrad RsqrtGrad""", _operands(2))
_add("""Div RealDiv DivNoNan FloorDiv TruncateDiv Mod FloorMod TruncateMod Xdivy Xlogy Xlog1py
     SqrtGrad""", _operands(2, 1, 99))
_add("Pow LeftShift RightShift", _operands(2, 0.1))
_add("Polygamma", lambda m: m.op(m.feed(m.array([-1], 1, 3, "int32"), m.dtype), m.x([-1], 1, 9)))
_add("LogicalNot", _operands(1), types=BOOL)
_add("LogicalAnd LogicalOr", _operands(2), types=BOOL)
_add("AddV2 Less",
     scalar=lambda m: m.op(m.x(), m.x([])),
     by_column=lambda m: m.op(m.x([-1, -1]), m.x([m.shape(-1, -1)[0], 1])))
_add("BiasAdd BiasAddV1", lambda m: m.op(m.x([-1, 24]), m.x([24])))
_add("AddN", lambda m: m.op([m.x() for _ in range(4)]))
_add("ClipByValue", lambda m: m.op(m.x(), m.typed(1), m.typed(2)),
     types=[dtype for dtype in NUMBERS if dtype not in COMPLEX])
_add("Select SelectV2", lambda m: m.op(m.x(dtype="bool"), m.x(), m.x()))
_add("Bucketize", lambda m: m.op(m.x([-1], 0, 99), list(range(0, 99, 5))))
_add("CheckNumerics", lambda m: m.op(m.x(), "x"))

_add("Dequantize", lambda m: m.op(m.x([-1], -99, 99), -1.0, 1.0), types="T")
_add("FakeQuantWithMinMaxArgs", _operands(1), types=FLOAT, slack=300)  # One step of 255.
_add("FakeQuantWithMinMaxArgsGradient", _operands(2), types=FLOAT)
_add("FakeQuantWithMinMaxVars", lambda m: m.op(m.x(), -2.0, 2.0), types=FLOAT, slack=300)
_add("FakeQuantWithMinMaxVarsGradient", lambda m: m.op(m.x(), m.x(), -2.0, 2.0), types=FLOAT)
_add("FakeQuantWithMinMaxVarsPerChannel", types=FLOAT, slack=300,
     build=lambda m: m.op(m.x([-1, 24]), [-2.0] * 24, [2.0] * 24))
_add("FakeQuantWithMinMaxVarsPerChannelGradient", types=FLOAT,
     build=lambda m: m.op(m.x([-1, 24]), m.x([-1, 24]), [-2.0] * 24, [2.0] * 24))

for _to in [*NUMBERS, *BOOL]:
    CASTS.add("Cast", None, types=[dtype for dtype in [*NUMBERS, *BOOL] if dtype != _to], slack=1,
              **{f"to_{_to}": _cast_to(_to)})
