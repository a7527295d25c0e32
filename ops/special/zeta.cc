// Hurwitz's zeta function.

#include <array>
#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/continued_fraction.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// B(2k) / (2k)!, where B are the Bernoulli numbers. They are the coefficients of
// (t / 2) coth(t / 2), which times sinh(t / 2) / (t / 2) gives cosh(t / 2).
constexpr auto kCorrections = [] {
  std::array<double, 13> series = {1};
  for (int k = 1; k < std::ssize(series); ++k) {
    long double of_cosh = 1, rest = 0;
    for (int j = 1; j <= k; ++j) {
      of_cosh /= 8 * j * (2 * j - 1);
      rest += series[k - j] * of_cosh / (2 * j + 1);
    }
    series[k] = static_cast<double>(of_cosh - rest);
  }
  return series;
}();

// For s > 1 and q > 0. It adds terms until those are negligible, or until the formula of Euler and
// Maclaurin gives the rest, which is within a few dozen.
template <typename T>
double OfPositive(double s, double q) {
  if (std::isinf(s)) return std::pow(q, -s);
  constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  const double far = kIsFloat ? 3 + 0.4 * s : 7 + 0.8 * s;
  double sum = 0;
  for (; q < far; q += 1) {
    const double term = std::pow(q, -s);
    sum += term;
    if (term * (1 + q / (s - 1)) <= kNegligibleShare<T> * sum) return sum;
  }
  const double inverse = 1 / q;
  double rest = 1 / (s - 1) + inverse / 2, factor = s * inverse * inverse;
  for (int k = 1; k < std::ssize(kCorrections); ++k) {
    rest += kCorrections[k] * factor;
    factor *= (s + (2 * k - 1)) * inverse * ((s + 2 * k) * inverse);
  }
  return sum + std::pow(q, 1 - s) * rest;
}

template <typename T>
double HurwitzZeta(double s, double q) {
  if (s == 1) return INFINITY;
  if (!(s > 1) || std::isnan(q)) return NAN;
  if (q > 0) return OfPositive<T>(s, q);
  const bool is_even = std::isinf(s) || std::fmod(s, 2) == 0;
  const double fraction = std::isinf(q) ? 0 : q - std::floor(q);
  if (fraction == 0) return is_even ? INFINITY : NAN;
  if (s != std::floor(s)) return NAN;
  // The terms below 0 are the difference of two sums, which takes no longer for a distant q.
  // The two large sums come first, since for an odd s they may cancel.
  const double sign = is_even ? 1 : -1;
  return OfPositive<double>(s, fraction) + sign * OfPositive<double>(s, std::ceil(q) - q) -
         sign * OfPositive<double>(s, 1 - q);
}

}  // namespace

void RegisterZetaOps(OpRegistry& registry) {
  DefineElementwise(registry, "Zeta", {"x", "q"}, "z",
                    {.loops = Costly<FloatTypes>([]<typename T>(T x, T q) {
                       return static_cast<T>(HurwitzZeta<T>(x, q));
                     })})
      .Doc("Gives the sum of (q + k)^-x over all k from 0.");
}

}  // namespace runnel::internal
