// The inverses of the normal distribution function and of the error function.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/eigen_functions.h"
#include "runnel/ops/special/piecewise_polynomial.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// Ndtri(p) / (p - 1/2), which is the same at 1 - p. It is flat at 1/2, so a small result keeps its
// digits though p is rounded.
double QuantileSlope(double p) {
  if (!(p >= 0)) return NAN;
  p = std::min(p, 1 - p);
  return p == 0.5 ? std::numbers::sqrt2 / std::numbers::inv_sqrtpi : eigen::Ndtri(p) / (p - 0.5);
}

constexpr auto kNdtri = []<typename T>(T probability) {
  const double p = probability;
  return static_cast<T>((p - 0.5) * Tabulated<T, QuantileSlope, -1>(std::min(p, 1 - p)));
};

// As in TensorFlow, -0 gives 0.
constexpr auto kErfinv = []<typename T>(T x) {
  const double tail = 0.5 - 0.5 * std::abs(x);
  return static_cast<T>((x + 0) *
                        (Tabulated<T, QuantileSlope, -1>(tail) * (std::numbers::sqrt2 / 4)));
};

}  // namespace

void RegisterQuantileOps(OpRegistry& registry) {
  DefineUnary(registry, "Ndtri", {.loops = Costly<FloatTypes>(kNdtri)})
      .Doc("Gives the standard normal distribution's quantile for each probability.");
  DefineUnary(registry, "Erfinv", {.loops = Costly<FloatTypes>(kErfinv)})
      .Doc("Gives the inverse of the error function at each element.");
}

}  // namespace runnel::internal
