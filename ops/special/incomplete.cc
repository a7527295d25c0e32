// The regularised incomplete gamma and beta functions. Eigen's series need about as many terms as
// the root of their parameters, so large ones take expansions about the normal distribution
// instead.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/eigen_functions.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

constexpr double kLarge = 2e4;
// Eigen's derivatives lose their digits sooner.
constexpr double kLargeForDerivatives = 1e3;

bool IsLarge(double a, double limit = kLarge) { return a > limit && std::isfinite(a); }

// u - log(1 + u), without the cancellation near 0.
double LogShortfall(double u) {
  if (!(std::abs(u) < 0.1)) return u - std::log1p(u);
  double sum = 0;
  for (int k = 18; k >= 2; --k) sum = 1.0 / k - u * sum;
  return u * u * sum;
}

double NormalDensity(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}
double NormalBelow(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// Temme's uniform expansion (DLMF 8.12), for a large `a` and a positive, finite `x`.
struct LargeGamma {
  static bool Suits(double a, double x, double limit = kLarge) {
    return IsLarge(a, limit) && x > 0 && std::isfinite(x);
  }

  LargeGamma(double a, double x)
      : a(a), x(x), mu((x - a) / a), eta(std::copysign(std::sqrt(2 * LogShortfall(mu)), mu)) {}

  // The share of the distribution above x, or with a `side` of -1 below it.
  double Tail(double side) const {
    const double z = eta * std::sqrt(a);
    double first = 1 / mu - 1 / eta;
    double second = 1 / (eta * eta * eta) - (1 / (mu * mu) + 1 / mu + 1. / 12) / mu;
    if (std::abs(eta) < 0.02) {
      first = -1. / 3 + eta * (1. / 12 + eta * (-2. / 135 + eta * (1. / 864 + eta / 2835)));
      second = -1. / 540 + eta * (-1. / 288 + eta / 378);
    }
    return NormalBelow(-side * z) + side * NormalDensity(z) / std::sqrt(a) * (first + second / a);
  }

  // How fast x must grow with `a` to keep its share.
  double Drift() const {
    // Far below the mean, 1 + mu would have lost its digits.
    const double log = mu < -0.5 ? std::log(x) - std::log(a) : std::log1p(mu);
    const double leading = mu == 0 ? 1 : log / mu;
    const double next =
        std::abs(mu) < 1e-3 ? 1. / 6 - mu / 12 : (1 + mu / 2 - (1 + mu) * leading) / mu / mu;
    return x / a * (leading + next / a);
  }

  double Density() const {
    return NormalDensity(eta * std::sqrt(a)) * std::sqrt(a) / x * (1 - 1 / (12 * a));
  }

  double a, x, mu, eta;
};

double Igamma(double a, double x) {
  if (x == 0) return 0;
  if (a > 0 && std::isinf(a) != std::isinf(x) && x > 0) return std::isinf(x) ? 1 : 0;
  return LargeGamma::Suits(a, x) ? LargeGamma(a, x).Tail(-1) : eigen::Igamma(a, x);
}

double Igammac(double a, double x) {
  if (a > 0 && x >= 0 && (x == 0 || std::isinf(a) != std::isinf(x))) return std::isinf(x) ? 0 : 1;
  return LargeGamma::Suits(a, x) ? LargeGamma(a, x).Tail(1) : eigen::Igammac(a, x);
}

double IgammaGradA(double a, double x) {
  if (!LargeGamma::Suits(a, x, kLargeForDerivatives)) return eigen::IgammaGradA(a, x);
  const LargeGamma gamma(a, x);
  return -gamma.Density() * gamma.Drift();
}

double GammaSampleGrad(double a, double x) {
  return LargeGamma::Suits(a, x, kLargeForDerivatives) ? LargeGamma(a, x).Drift()
                                                       : eigen::GammaSampleGrad(a, x);
}

double Betainc(double a, double b, double x) {
  if (!(IsLarge(a) && IsLarge(b) && x > 0 && x < 1)) return eigen::Betainc(a, b, x);
  // The saddle-point formula of Lugannani and Rice.
  const double p = 1 / (1 + b / a), q = 1 / (1 + a / b), excess = p < q ? x - p : q - (1 - x);
  const double spread = std::sqrt(a * q);
  const double w = std::copysign(
      std::sqrt(2 * (a * LogShortfall(excess / p) + b * LogShortfall(-excess / q))), excess);
  const double u = excess * spread / (p * q);
  const double skew = std::abs(w) < 1e-3 ? (q - p) / (3 * spread) : 1 / w - 1 / u;
  return NormalBelow(w) + NormalDensity(w) * skew;
}

// The inputs have one shape, but any of them may be a scalar.
absl::Status BetaincShape(ShapeContext& c) {
  PartialShape shape;
  int scalars = 0, last_other = 0;
  for (int i = 0; i < 3; ++i) {
    const PartialShape& input = c.input(i);
    if (input.rank() == 0) ++scalars;
    if (input.rank() != 0) last_other = i;
    if (input.rank() <= 0) continue;
    if (!shape.IsCompatibleWith(input)) {
      return InvalidArgument("a, b and x must be scalars or have one shape, got ", c.input(0), ", ",
                             c.input(1), " and ", c.input(2));
    }
    shape = MergeShapes(shape, input);
  }
  c.set_output(0, scalars >= 2 ? c.input(last_other) : shape);
  return absl::OkStatus();
}

template <double (*kFunction)(double, double)>
Methods InDouble() {
  return {.loops = Costly<FloatTypes>(
              []<typename T>(T a, T x) { return static_cast<T>(kFunction(a, x)); })};
}

}  // namespace

void RegisterIncompleteOps(OpRegistry& registry) {
  DefineElementwise(registry, "Igamma", {"a", "x"}, "z", InDouble<Igamma>())
      .Doc("Gives the share of the gamma distribution of shape `a` that lies below x.");
  DefineElementwise(registry, "Igammac", {"a", "x"}, "z", InDouble<Igammac>())
      .Doc("Gives the share of the gamma distribution of shape `a` that lies above x.");
  DefineElementwise(registry, "IgammaGradA", {"a", "x"}, "z", InDouble<IgammaGradA>())
      .Doc("Gives the derivative of Igamma with respect to `a`.");
  DefineElementwise(registry, "RandomGammaGrad", {"alpha", "sample"}, "output",
                    InDouble<GammaSampleGrad>())
      .Doc("Gives how fast a gamma sample moves with alpha if it keeps its quantile.");
  DefineElementwise(registry, "Betainc", {"a", "b", "x"}, "z",
                    {.loops = Costly<FloatTypes>([]<typename T>(T a, T b, T x) {
                       return static_cast<T>(Betainc(a, b, x));
                     })},
                    FusesIfShapesAreKnown)
      .Doc("Gives the share of the beta distribution of shapes `a` and b that lies below x.")
      .Shape(BetaincShape);
}

}  // namespace runnel::internal
