// Hurwitz's zeta function.

#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/eigen_functions.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// For s > 1 and q > 0. Where the first term is 0 or infinite, so is the sum of Eigen's series.
double OfPositive(double s, double q) {
  if (std::isinf(s)) return std::pow(q, -s);
  // Here the integral and half the first term are the whole sum, though the terms may underflow.
  if (q > 1e8 * s) return std::pow(q, 1 - s) * (1 / (s - 1) + 0.5 / q);
  const double sum = eigen::Zeta(s, q);
  return std::isnan(sum) ? std::pow(q, -s) : sum;
}

double HurwitzZeta(double s, double q) {
  if (s == 1) return INFINITY;
  if (!(s > 1) || std::isnan(q)) return NAN;
  if (q > 0) return OfPositive(s, q);
  const bool is_even = std::isinf(s) || std::fmod(s, 2) == 0;
  const double fraction = std::isinf(q) ? 0 : q - std::floor(q);
  if (fraction == 0) return is_even ? INFINITY : NAN;
  if (s != std::floor(s)) return NAN;
  // The terms below 0 are the difference of two sums, which takes no longer for a distant q.
  const double nearest = std::ceil(q) - q;
  const double below = OfPositive(s, nearest) - OfPositive(s, 1 - q);
  return OfPositive(s, fraction) + (is_even ? below : -below);
}

}  // namespace

void RegisterZetaOps(OpRegistry& registry) {
  DefineElementwise(registry, "Zeta", {"x", "q"}, "z",
                    {.loops = Costly<FloatTypes>(
                         []<typename T>(T x, T q) { return static_cast<T>(HurwitzZeta(x, q)); })})
      .Doc("Gives the sum of (q + k)^-x over all k from 0.");
}

}  // namespace runnel::internal
