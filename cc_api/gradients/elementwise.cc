// Gradients of element-wise ops. For complex numbers a gradient is that of the output times the
// conjugate of the derivative, as in TensorFlow.

#include <numbers>

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

// The output's gradient, the inputs and the output.
struct Binary {
  Term g, x, y, z;
};

using BinaryRule = Term (*)(const Binary&);

// The rules give results of the output's shape.
void ApplyRules(GradientContext& c, BinaryRule for_x, BinaryRule for_y) {
  const Binary b = {c.grad(), c.input(0), c.input(1), c.output()};
  if (c.wants(0)) c.Set(0, SumLike(for_x(b), b.x, b.y));
  if (c.wants(1)) c.Set(1, SumLike(for_y(b), b.y, b.x));
}

// A gradient function from an expression in g, x and y, or from two in g, x, y and z.
#define RUNNEL_UNARY(...)                                                     \
  [](GradientContext& c) {                                                    \
    [[maybe_unused]] const Term g = c.grad(), x = c.input(0), y = c.output(); \
    c.Set(0, __VA_ARGS__);                                                    \
  }
#define RUNNEL_RULE(...)                          \
  [](const Binary& b) {                           \
    [[maybe_unused]] const auto [g, x, y, z] = b; \
    return __VA_ARGS__;                           \
  }
#define RUNNEL_BINARY(for_x, for_y) \
  [](GradientContext& c) { ApplyRules(c, RUNNEL_RULE(for_x), RUNNEL_RULE(for_y)); }

Term Times(Term g, Term derivative) { return g * Conjugate(derivative); }
Term Over(Term g, Term divisor) { return g / Conjugate(divisor); }
Term Compare(const char* op, Term x, double bound) { return Op(op, {x, Constant(x, bound)}); }
Term NonZero(Term x) { return CastTo(Compare("NotEqual", x, 0), x.type()); }
Term Gaussian(Term x) { return Op("Exp", {-Squared(x)}) * (2 * std::numbers::inv_sqrtpi); }

// The logarithm of a base, or 0 where the power has no derivative for its exponent.
Term LogOfBase(Term x) {
  const Term is_valid = Compare(DataTypeIsComplex(x.type()) ? "NotEqual" : "Greater", x, 0);
  return Op("Log", {Op("SelectV2", {is_valid, x, Constant(x, 1)})});
}

void RegisterUnary(GradientTable& table) {
  table.Add("Neg", RUNNEL_UNARY(-g));
  table.Add("Abs", RUNNEL_UNARY(g * Op("Sign", {x})));
  table.Add("Square", RUNNEL_UNARY(Times(g, x * 2)));
  table.Add("Inv Reciprocal", RUNNEL_UNARY(Op("ReciprocalGrad", {y, g})));
  table.Add("Sqrt", RUNNEL_UNARY(Op("SqrtGrad", {y, g})));
  table.Add("Rsqrt", RUNNEL_UNARY(Op("RsqrtGrad", {y, g})));
  table.Add("Exp", RUNNEL_UNARY(Times(g, y)));
  table.Add("Expm1", RUNNEL_UNARY(Times(g, Op("Exp", {x}))));
  table.Add("Log", RUNNEL_UNARY(Over(g, x)));
  table.Add("Log1p", RUNNEL_UNARY(Over(g, x + 1)));
  table.Add("Sin", RUNNEL_UNARY(Times(g, Op("Cos", {x}))));
  table.Add("Cos", RUNNEL_UNARY(-Times(g, Op("Sin", {x}))));
  table.Add("Tan", RUNNEL_UNARY(Times(g, Squared(y) + 1)));
  table.Add("Sinh", RUNNEL_UNARY(Times(g, Op("Cosh", {x}))));
  table.Add("Cosh", RUNNEL_UNARY(Times(g, Op("Sinh", {x}))));
  table.Add("Tanh", RUNNEL_UNARY(Op("TanhGrad", {Conjugate(y), g})));
  // On a branch cut, it matters that the conjugate is taken first.
  table.Add("Asin", RUNNEL_UNARY(g / Op("Sqrt", {1 - Squared(Conjugate(x))})));
  table.Add("Acos", RUNNEL_UNARY(-g / Op("Sqrt", {1 - Squared(Conjugate(x))})));
  table.Add("Atan", RUNNEL_UNARY(Over(g, Squared(x) + 1)));
  table.Add("Asinh", RUNNEL_UNARY(Over(g, Op("Cosh", {y}))));
  table.Add("Acosh", RUNNEL_UNARY(Over(g, Op("Sinh", {y}))));
  table.Add("Atanh", RUNNEL_UNARY(Over(g, 1 - Squared(x))));
  table.Add("Erf", RUNNEL_UNARY(g * Gaussian(x)));
  table.Add("Erfc", RUNNEL_UNARY(-g * Gaussian(x)));
  table.Add("Lgamma", RUNNEL_UNARY(g * Op("Digamma", {x})));
  table.Add("Digamma", RUNNEL_UNARY(g * Op("Polygamma", {Constant(x, 1), x})));
  table.AddZero("Ceil Floor Rint Round FloorDiv TruncateDiv");
  table.Add("Sign", [](GradientContext& c) {
    if (!DataTypeIsComplex(c.input(0).type())) return c.Set(0, ZerosFor(c.input(0)));
    // x / |x| moves only along the unit circle.
    const Term g = c.grad(), y = c.output();
    c.Set(0, Op("DivNoNan", {(g - Squared(y) * Conjugate(g)) * 0.5, c.input(0) * Conjugate(y)}));
  });
  table.Add("Cast", [](GradientContext& c) {
    const DataType from = c.input(0).type();
    if (IsDifferentiable(from) == IsDifferentiable(c.output().type())) {
      c.Set(0, CastTo(c.grad(), from));
    }
  });
}

void RegisterActivations(GradientTable& table) {
  table.Add("Sigmoid", RUNNEL_UNARY(Op("SigmoidGrad", {Conjugate(y), g})));
  // These read the output, so that the input need not be kept and the activation can be fused.
  table.Add("Relu", RUNNEL_UNARY(Op("ReluGrad", {g, y})));
  table.Add("Relu6", RUNNEL_UNARY(Op("Relu6Grad", {g, y})));
  table.Add("Elu", RUNNEL_UNARY(Op("EluGrad", {g, y})));
  table.Add("Selu", RUNNEL_UNARY(Op("SeluGrad", {g, y})));
  table.Add("LeakyRelu", RUNNEL_UNARY(c.OpWithAttrs("LeakyReluGrad", {g, x})));
  table.Add("Softplus", RUNNEL_UNARY(g * Op("Sigmoid", {x})));
  table.Add("Softsign", RUNNEL_UNARY(Op("SoftsignGrad", {g, x})));
}

// For an op that is linear in input `linear`, and its own adjoint there but for a conjugate.
// `other` gives the gradient for the other input; it is null if that is zero.
void OfBackwardOp(GradientContext& c, int linear, BinaryRule other) {
  Binary b = {c.grad(), c.input(0), c.input(1), c.output()};
  if (c.wants(linear)) {
    c.Set(linear, c.OpWithAttrs(c.node().type_string().c_str(),
                                {linear == 0 ? b.g : Conjugate(b.x), linear == 0 ? b.y : b.g}));
  }
  if (c.wants(1 - linear)) c.Set(1 - linear, other ? other(b) : ZerosFor(c.input(1 - linear)));
}

#define RUNNEL_BACKWARD(linear, ...) \
  [](GradientContext& c) { OfBackwardOp(c, linear, RUNNEL_RULE(__VA_ARGS__)); }

void RegisterBackward(GradientTable& table) {
  // Here x is the forward op's result, and y its gradient.
  table.Add("TanhGrad SigmoidGrad", [](GradientContext& c) {
    const std::string& op = c.node().type_string();
    const Term g = c.grad(), x = c.input(0);
    if (c.wants(0)) {
      const Term scaled = Times(g, c.input(1)), twice = Times(scaled * 2, x);
      c.Set(0, op == "TanhGrad" ? -twice : scaled - twice);
    }
    if (c.wants(1)) c.Set(1, Op(op.c_str(), {Conjugate(x), g}));
  });
  table.Add("InvGrad ReciprocalGrad", RUNNEL_BACKWARD(1, Conjugate(g) * y * -2 * Conjugate(x)));
  table.Add("SqrtGrad", RUNNEL_BINARY(-Conjugate(g / x) * z, g / x * 0.5));
  table.Add("RsqrtGrad", RUNNEL_BACKWARD(1, Conjugate(g) * y * -1.5 * Squared(Conjugate(x))));
  // Here x is the gradient, and y the forward op's input or result.
  table.Add("ReluGrad Relu6Grad LeakyReluGrad",
            [](GradientContext& c) { OfBackwardOp(c, 0, nullptr); });
  table.Add("EluGrad SeluGrad", RUNNEL_BACKWARD(0, Masked(Compare("Less", y, 0), g * x)));
  table.Add("SoftplusGrad", RUNNEL_BACKWARD(0, Op("SigmoidGrad", {Op("Sigmoid", {y}), g * x})));
  table.Add("SoftsignGrad",
            RUNNEL_BACKWARD(0, g * z * -2 * Op("Sign", {y}) / (Op("Abs", {y}) + 1)));
}

// Where the inputs are equal, the first gets the gradient.
void OfExtreme(GradientContext& c, const char* first_wins) {
  const Term g = c.grad(), x = c.input(0), y = c.input(1), wins = Op(first_wins, {x, y});
  if (c.wants(0)) c.Set(0, SumLike(Masked(wins, g), x, y));
  if (c.wants(1)) c.Set(1, SumLike(Op("SelectV2", {wins, Constant(g, 0), g}), y, x));
}

void RegisterBinary(GradientTable& table) {
  table.Add("Add AddV2", RUNNEL_BINARY(g, g));
  table.Add("Sub", [](GradientContext& c) {
    if (c.wants(0)) c.Set(0, SumLike(c.grad(), c.input(0), c.input(1)));
    if (c.wants(1)) c.Set(1, -SumLike(c.grad(), c.input(1), c.input(0)));
  });
  table.Add("Mul", RUNNEL_BINARY(Times(g, y), Times(g, x)));
  table.Add("MulNoNan", RUNNEL_BINARY((Op("MulNoNan", {g, Conjugate(y)})),
                                      (Op("MulNoNan", {Conjugate(x), g}))));
  table.Add("Div RealDiv", RUNNEL_BINARY(Over(g, y), -Times(g, z / y)));
  table.Add("DivNoNan", RUNNEL_BINARY((Op("DivNoNan", {g, Conjugate(y)})),
                                      (Times(g, Op("DivNoNan", {-z, y})))));
  table.Add("FloorMod", RUNNEL_BINARY(g, (-g * Op("FloorDiv", {x, y}))));
  table.Add("Mod TruncateMod", RUNNEL_BINARY(g, g * Op("Round", {(z - x) / y})));
  table.Add("Pow",
            RUNNEL_BINARY((Times(g, y * Op("Pow", {x, y - 1}))), Times(g, z * LogOfBase(x))));
  table.Add("SquaredDifference", RUNNEL_BINARY(g * 2 * (x - y), -(g * 2 * (x - y))));
  table.Add("Atan2",
            RUNNEL_BINARY(g * y / (Squared(x) + Squared(y)), -g * x / (Squared(x) + Squared(y))));
  table.Add("Xlogy", RUNNEL_BINARY((Times(g, Op("Xlogy", {NonZero(x), y}))),
                                   (Times(g, Op("Xdivy", {x, y})))));
  table.Add("Xlog1py", RUNNEL_BINARY((Times(g, Op("Xlog1py", {NonZero(x), y}))),
                                     (Times(g, Op("Xdivy", {x, y + 1})))));
  table.Add("Xdivy", RUNNEL_BINARY((Times(g, Op("Xdivy", {NonZero(x), y}))),
                                   (Times(g, Op("Xdivy", {-x, Squared(y)})))));
  table.Add("Polygamma", [](GradientContext& c) {
    const Term order = c.input(0), x = c.input(1);
    if (c.wants(1)) c.Set(1, SumLike(c.grad() * Op("Polygamma", {order + 1, x}), x, order));
  });
  table.Add("Maximum", [](GradientContext& c) { OfExtreme(c, "GreaterEqual"); });
  table.Add("Minimum", [](GradientContext& c) { OfExtreme(c, "LessEqual"); });
}

void SelectGradient(GradientContext& c) {
  const Term g = c.grad(), zeros = ZerosFor(g);
  if (c.wants(1)) c.Set(1, Op("Select", {c.input(0), g, zeros}));
  if (c.wants(2)) c.Set(2, Op("Select", {c.input(0), zeros, g}));
}

void SelectV2Gradient(GradientContext& c) {
  const Term g = c.grad(), condition = c.input(0);
  if (c.wants(1)) c.Set(1, SumLike(Masked(condition, g), c.input(1)));
  if (c.wants(2)) c.Set(2, SumLike(Op("SelectV2", {condition, Constant(g, 0), g}), c.input(2)));
}

void ClipGradient(GradientContext& c) {
  const Term g = c.grad(), x = c.input(0);
  const Term below = Op("Less", {x, c.input(1)}), above = Op("Greater", {x, c.input(2)});
  if (c.wants(0)) c.Set(0, Op("SelectV2", {Op("LogicalOr", {below, above}), Constant(g, 0), g}));
  if (c.wants(1)) c.Set(1, SumLike(Masked(below, g), c.input(1), x));
  if (c.wants(2)) c.Set(2, SumLike(Masked(above, g), c.input(2), x));
}

}  // namespace

void RegisterElementwiseGradients(GradientTable& table) {
  RegisterUnary(table);
  RegisterActivations(table);
  RegisterBackward(table);
  RegisterBinary(table);
  table.Add("AddN", [](GradientContext& c) {
    for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, c.grad());
  });
  table.Add("Select", SelectGradient);
  table.Add("SelectV2", SelectV2Gradient);
  table.Add("ClipByValue", ClipGradient);
}

}  // namespace runnel::internal
