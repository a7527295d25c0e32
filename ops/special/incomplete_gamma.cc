// The regularised incomplete gamma functions, and their derivatives for the shape. These take only
// the terms that the result's type needs, and so are quicker than Eigen's.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/continued_fraction.h"
#include "runnel/ops/special/eigen_functions.h"
#include "runnel/ops/special/near_normal.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// Temme's uniform expansion (DLMF 8.12), for a large `a`.
struct LargeGamma {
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

// x times the density at x.
double Scale(double a, double x) { return std::exp(a * std::log(x) - x - TabulatedLogGamma(a)); }

// The share below x, times `a` over Scale (DLMF 8.7.1).
template <typename Number>
Number LowerSeries(Number a, double x, double tolerance) {
  Number term = 1, sum = 1;
  for (double k = 1; Magnitude(term) > tolerance * Magnitude(sum); ++k) {
    term = term * (Number(x) / (a + k));
    sum = sum + term;
  }
  return sum;
}

// The share above x, times x over Scale (DLMF 8.9.2, two steps at a time).
template <typename Number>
Number UpperFraction(Number a, double x, double tolerance) {
  const double inverse = 1 / x;
  const auto divisor = [=](double k) { return (Number(x) - a + (2 * k + 1)) * inverse; };
  return ContinuedFraction(divisor(0), tolerance, [=](double k) {
    return std::pair((a - k) * (k * inverse * inverse), divisor(k));
  });
}

constexpr double kSmallShape = 0.01;

// The share above an x of at most about 1, for a small shape. That share is about as small as the
// shape, so it comes from the logarithm of the share below (DLMF 8.7.1).
double UpperOfSmallShape(double a, double x) {
  // Riemann's zeta function at 7 down to 2, for the series of log(Gamma(1 + a)) (DLMF 5.7.3).
  constexpr double kZetas[] = {1.008349277381923, 1.017343061984449, 1.036927755143370,
                               1.082323233711138, 1.202056903159594, 1.644934066848226};
  double log_gamma = 0;
  for (int k = 7; k >= 2; --k) log_gamma = a * (kZetas[7 - k] / k - log_gamma);
  log_gamma = a * (log_gamma - std::numbers::egamma);
  double sum = 0;
  for (int k = 18; k >= 1; --k) sum = -x / k * (1 / (a + k) + sum);
  return -std::expm1(a * std::log(x) - log_gamma + std::log1p(a * sum));
}

// The share above x, or with a `side` of -1 below it.
double Tail(double a, double x, double side, double tolerance) {
  if (x == 0 && side < 0) return 0;
  if (!(a > 0 && x >= 0)) return NAN;
  // As in TensorFlow, an infinite shape counts before an infinite x.
  if (x == 0 || std::isinf(a)) return std::isinf(x) || side < 0 ? 0 : 1;
  if (std::isinf(x)) return side < 0 ? 1 : 0;
  if (a > kNearlyNormalShape) return LargeGamma(a, x).Tail(side);
  // The fraction is slow for a small x, but only it keeps the digits of a small upper share.
  if (x > a + (side < 0 ? 8 : 1)) {
    const double above = Scale(a, x) / x * UpperFraction(a, x, tolerance);
    return side < 0 ? 1 - above : above;
  }
  if (side > 0 && a < kSmallShape) return UpperOfSmallShape(a, x);
  if (side > 0) tolerance *= std::min(a, 1.0) / 8;
  const double below = std::min(Scale(a, x) / a * LowerSeries(a, x, tolerance), 1.0);
  return side < 0 ? below : 1 - below;
}

// How fast x must grow with `a` to keep its share.
double Drift(double a, double x, double tolerance) {
  if (x == 0) return 0;
  if (!(a > 0 && x > 0)) return NAN;
  if (std::isinf(a) || std::isinf(x)) return std::isinf(a) ? 0 : -0.0;
  if (a > kNearlyNormalShape) return LargeGamma(a, x).Drift();
  const auto log_slope = [&](double at) {
    return std::log(x) - Tabulated<double, eigen::Digamma, 8>(at);
  };
  if (x > a + 2) {
    const Dual fraction = UpperFraction(Dual(a, 1), x, tolerance);
    return fraction.value * log_slope(a) + fraction.slope;
  }
  const Dual series = LowerSeries(Dual(a, 1), x, tolerance / 16);
  return -x * ((series.value * log_slope(a + 1) + series.slope) / a);
}

double ShareSlope(double a, double x, double tolerance) {
  const double drift = Drift(a, x, tolerance);
  if (drift == 0 || std::isnan(drift)) return drift;
  return a > kNearlyNormalShape ? -drift * LargeGamma(a, x).Density() : -drift / x * Scale(a, x);
}

template <typename Function>
Methods InDouble(Function) {
  return {.loops = Costly<FloatTypes>([]<typename T>(T a, T x) {
            return static_cast<T>(Function()(a, x, kNegligibleShare<T>));
          })};
}

}  // namespace

void RegisterIncompleteGammaOps(OpRegistry& registry) {
  DefineElementwise(registry, "Igamma", {"a", "x"}, "z",
                    InDouble([](double a, double x, double t) { return Tail(a, x, -1, t); }))
      .Doc("Gives the share of the gamma distribution of shape `a` that lies below x.");
  DefineElementwise(registry, "Igammac", {"a", "x"}, "z",
                    InDouble([](double a, double x, double t) { return Tail(a, x, 1, t); }))
      .Doc("Gives the share of the gamma distribution of shape `a` that lies above x.");
  DefineElementwise(registry, "IgammaGradA", {"a", "x"}, "z",
                    InDouble([](double a, double x, double t) { return ShareSlope(a, x, t); }))
      .Doc("Gives the derivative of Igamma with respect to `a`.");
  DefineElementwise(registry, "RandomGammaGrad", {"alpha", "sample"}, "output",
                    InDouble([](double a, double x, double t) { return Drift(a, x, t); }))
      .Doc("Gives how fast a gamma sample moves with alpha if it keeps its quantile.");
}

}  // namespace runnel::internal
