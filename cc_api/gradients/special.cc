// Gradients of special functions, and of random numbers with respect to their parameters.

#include <numbers>

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

constexpr double kRootPi = 1 / std::numbers::inv_sqrtpi;

// A gradient function from the derivative, as an expression in the input x and the output y.
#define RUNNEL_DERIVATIVE(...)                                  \
  [](GradientContext& c) {                                      \
    [[maybe_unused]] const Term x = c.input(0), y = c.output(); \
    c.Set(0, c.grad() * (__VA_ARGS__));                         \
  }

// `derivative`, but `limit` where x is at `point`, where the formula gives 0 / 0.
Term WithLimit(Term derivative, Term x, double point, double limit) {
  return Op("SelectV2", {Op("Equal", {x, Constant(x, point)}), Constant(x, limit), derivative});
}

void RegisterBessel(GradientTable& table) {
  table.Add("BesselI0", RUNNEL_DERIVATIVE(Op("BesselI1", {x})));
  table.Add("BesselI0e", RUNNEL_DERIVATIVE(Op("BesselI1e", {x}) - Op("Sign", {x}) * y));
  table.Add("BesselI1", RUNNEL_DERIVATIVE(WithLimit(Op("BesselI0", {x}) - y / x, x, 0, 0.5)));
  table.Add("BesselI1e",
            RUNNEL_DERIVATIVE(WithLimit(
                Op("BesselI0e", {x}) - y * (Op("Sign", {x}) + Op("Reciprocal", {x})), x, 0, 0.5)));
  table.Add("BesselJ0", RUNNEL_DERIVATIVE(-Op("BesselJ1", {x})));
  table.Add("BesselJ1", RUNNEL_DERIVATIVE(WithLimit(Op("BesselJ0", {x}) - y / x, x, 0, 0.5)));
  table.Add("BesselK0", RUNNEL_DERIVATIVE(-Op("BesselK1", {x})));
  table.Add("BesselK0e", RUNNEL_DERIVATIVE(y - Op("BesselK1e", {x})));
  table.Add("BesselK1", RUNNEL_DERIVATIVE(-Op("BesselK0", {x}) - y / x));
  table.Add("BesselK1e", RUNNEL_DERIVATIVE(y * (1 - Op("Reciprocal", {x})) - Op("BesselK0e", {x})));
  table.Add("BesselY0", RUNNEL_DERIVATIVE(-Op("BesselY1", {x})));
  table.Add("BesselY1", RUNNEL_DERIVATIVE(Op("BesselY0", {x}) - y / x));
}

void RegisterIntegrals(GradientTable& table) {
  table.Add("Erfinv", RUNNEL_DERIVATIVE(Op("Exp", {Squared(y)}) * (kRootPi / 2)));
  table.Add("Ndtri",
            RUNNEL_DERIVATIVE(Op("Exp", {Squared(y) * 0.5}) * (kRootPi * std::numbers::sqrt2)));
  table.Add("Dawsn", RUNNEL_DERIVATIVE(1 - x * y * 2));
  table.Add("Expint", RUNNEL_DERIVATIVE(Op("Exp", {x}) / x));
  table.Add("FresnelCos", RUNNEL_DERIVATIVE(Op("Cos", {Squared(x) * (std::numbers::pi / 2)})));
  table.Add("FresnelSin", RUNNEL_DERIVATIVE(Op("Sin", {Squared(x) * (std::numbers::pi / 2)})));
  table.Add("Spence", RUNNEL_DERIVATIVE(WithLimit(Op("Log", {x}) / (1 - x), x, 1, -1)));
}

void IgammaGradient(GradientContext& c, bool is_complement) {
  const Term a = c.input(0), x = c.input(1), g = c.grad();
  const auto set = [&](int input, Term derivative) {
    const Term sum = SumLike(g * derivative, c.input(input), c.input(1 - input));
    c.Set(input, is_complement ? -sum : sum);
  };
  if (c.wants(0)) set(0, Op("IgammaGradA", {a, x}));
  if (c.wants(1)) set(1, Op("Exp", {(a - 1) * Op("Log", {x}) - x - Op("Lgamma", {a})}));
}

// As in TensorFlow, the two shapes get no gradient.
void BetaincGradient(GradientContext& c) {
  if (!c.wants(2)) return;
  const Term a = c.input(0), b = c.input(1), x = c.input(2);
  const Term log_beta = Op("Lgamma", {a}) + Op("Lgamma", {b}) - Op("Lgamma", {a + b});
  const Term density = Op("Exp", {Op("Xlog1py", {b - 1, -x}) + Op("Xlogy", {a - 1, x}) - log_beta});
  c.Set(2, SumLike(c.grad() * density, x));
}

// A sample is taken to keep its quantile as the parameters move (Figurnov et al., "Implicit
// reparameterization gradients", 2018).
void GammaSampleGradient(GradientContext& c) {
  const int last = c.num_inputs() - 1;
  const Term alpha = c.input(last);
  if (c.wants(last))
    c.Set(last, SumLike(c.grad() * Op("RandomGammaGrad", {alpha, c.output()}), alpha));
}

// log(erfc(x)), from the asymptotic series where erfc(x) would underflow.
Term LogErfc(Term x) {
  const Term far = Constant(x, x.type() == DT_DOUBLE ? 26 : x.type() == DT_HALF ? 2.75 : 9);
  const Term large = Op("Maximum", {x, far}), step = Op("Reciprocal", {Squared(large)}) * 0.5;
  const Term series = Op("Log", {(1 - step * (1 - step * 3)) / (large * kRootPi)}) - Squared(large);
  return Op("SelectV2",
            {Op("Greater", {x, far}), series, Op("Log", {Op("Erfc", {Op("Minimum", {x, far})})})});
}

// TensorFlow's gradients for the mean and the deviation overlook that the bounds stay where they
// are.
void BoundedNormalGradient(GradientContext& c) {
  const Term g = c.grad(), mean = c.input(2), deviation = c.input(3);
  const auto standard = [&](Term x) { return (x - mean) / deviation; };
  const Term z = standard(c.output()), low = standard(c.input(4)), high = standard(c.input(5));
  // The tail on the sample's side has more digits than 1 less the other.
  const Term scale =
      Op("SelectV2", {Op("Greater", {z, Constant(z, 0)}), Constant(z, 1), Constant(z, -1)}) *
      (1 / std::numbers::sqrt2);
  // Only the ratios of the tails count, so the largest is made 1.
  const Term log_low = LogErfc(low * scale), log_high = LogErfc(high * scale);
  const Term largest = Op("Maximum", {log_low, log_high});
  const Term at_z = Op("Exp", {LogErfc(z * scale) - largest});
  const Term at_low = Op("Exp", {log_low - largest}), at_high = Op("Exp", {log_high - largest});
  const auto follows = [&](Term bound, Term at_bound, Term at_other) {
    const Term share = Op("DivNoNan", {at_z - at_other, at_bound - at_other});
    return Op("MulNoNan", {Op("Exp", {(Squared(z) - Squared(bound)) * 0.5}), share});
  };
  const Term with_low = follows(low, at_low, at_high), with_high = follows(high, at_high, at_low);
  const Term derivatives[] = {
      1 - with_low - with_high,
      z - Op("MulNoNan", {low, with_low}) - Op("MulNoNan", {high, with_high}), with_low, with_high};
  for (int i = 2; i < 6; ++i) {
    if (c.wants(i)) c.Set(i, SumLike(g * derivatives[i - 2], c.input(i)));
  }
}

}  // namespace

void RegisterSpecialGradients(GradientTable& table) {
  RegisterBessel(table);
  RegisterIntegrals(table);
  table.Add("Igamma", [](GradientContext& c) { IgammaGradient(c, false); });
  table.Add("Igammac", [](GradientContext& c) { IgammaGradient(c, true); });
  table.Add("Betainc", BetaincGradient);
  table.Add("Zeta", [](GradientContext& c) {
    const Term x = c.input(0), q = c.input(1);
    if (c.wants(1)) c.Set(1, SumLike(c.grad() * (-x * Op("Zeta", {x + 1, q})), q, x));
  });
  table.Add("NextAfter", [](GradientContext& c) {
    if (c.wants(0)) c.Set(0, SumLike(c.grad(), c.input(0), c.input(1)));
    if (c.wants(1)) c.Set(1, SumLike(c.grad() * 0, c.input(1), c.input(0)));
  });
  table.AddLacking("IgammaGradA RandomGammaGrad");

  table.Add("RandomGamma StatelessRandomGammaV2 StatelessRandomGammaV3", GammaSampleGradient);
  table.Add("StatelessParameterizedTruncatedNormal", BoundedNormalGradient);
  table.AddZero(
      "RandomPoisson RandomPoissonV2 StatelessRandomPoisson StatelessRandomBinomial "
      "StatefulRandomBinomial ParameterizedTruncatedNormal StatefulUniform "
      "StatefulStandardNormalV2 StatefulTruncatedNormal");
  table.AddLacking("StatelessShuffle");

  table.AddLacking(
      "ApplyAdadelta ApplyAdagradDA ApplyAdaMax ApplyAddSign ApplyFtrl ApplyFtrlV2 ApplyPowerSign "
      "ApplyProximalAdagrad ApplyProximalGradientDescent SparseApplyAdadelta SparseApplyAdagrad "
      "SparseApplyAdagradDA SparseApplyAdagradV2 SparseApplyCenteredRMSProp SparseApplyFtrl "
      "SparseApplyFtrlV2 SparseApplyMomentum SparseApplyProximalAdagrad "
      "SparseApplyProximalGradientDescent SparseApplyRMSProp ScatterNdMax ScatterNdMin "
      "StridedSliceAssign DestroyTemporaryVariable");
}

}  // namespace runnel::internal
