// What the gamma and beta distributions share. Their series need about as many terms as the root of
// their parameters, so large ones take expansions about the normal distribution instead.
#pragma once

#include <cmath>
#include <numbers>

#include "runnel/ops/special/piecewise_polynomial.h"

namespace runnel::internal {

inline constexpr double kNearlyNormalShape = 2e4;

// u - log(1 + u), without the cancellation near 0.
inline double LogShortfall(double u) {
  if (!(std::abs(u) < 0.1)) return u - std::log1p(u);
  double sum = 0;
  for (int k = 18; k >= 2; --k) sum = 1.0 / k - u * sum;
  return u * u * sum;
}

inline double NormalDensity(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}
inline double NormalBelow(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// std::lgamma writes the sign to a global, which threads would race for.
inline double SlowLogGamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}
inline double TabulatedLogGamma(double x) { return Tabulated<double, SlowLogGamma, 8>(x); }

}  // namespace runnel::internal
