// The logarithm of the gamma function, and its derivatives.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// std::lgamma writes the sign to a global, which threads would race for.
constexpr auto kLgamma = []<typename T>(T x) {
  int sign;
  return static_cast<T>(lgamma_r(x, &sign));
};

// B(2k) / (2k)!, for k from 1.
constexpr double kBernoulliOverFactorial[] = {1. / 12,         -1. / 720,     1. / 30240,
                                              -1. / 1209600,   1. / 47900160, -691. / 1307674368000,
                                              1. / 74724249600};
// From here on, seven terms of the asymptotic series are as exact as a double.
constexpr double kAsymptotic = 16;

// x^-s for a whole s. Where few products will do, they are quicker than std::pow.
double InversePower(double x, double s) {
  if (s > 32) return std::pow(x, -s);
  double power = 1, square = 1 / x;
  for (auto bits = static_cast<unsigned>(s); bits > 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) power *= square;
  }
  return power;
}

// The Euler-Maclaurin corrections to the sum of (x + k)^-s over all k from 0.
double Corrections(double s, double x) {
  const double first = InversePower(x, s);
  double sum = 0.5 * first, term = s * first / x, next = s + 1;
  for (const double coefficient : kBernoulliOverFactorial) {
    if (term == 0) break;
    sum += coefficient * term;
    term *= next * (next + 1) / (x * x);
    next += 2;
  }
  return sum;
}

double Digamma(double x) {
  if (x <= 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0) return kNan;
    return Digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * fraction);
  }
  double sum = 0;
  for (; x < kAsymptotic; x += 1) sum += 1 / x;
  return std::log(x) - Corrections(1, x) - sum;
}

// The sum of (x + k)^-s over all k from 0, for an integer s above 1.
double Zeta(double s, double x) {
  if (x <= 0) {
    const double fraction = std::isinf(x) ? 0 : x - std::floor(x);
    const bool is_even = std::fmod(s, 2) == 0;
    if (fraction == 0) return is_even ? std::numeric_limits<double>::infinity() : kNan;
    if (fraction == 1) return std::pow(x, -s);
    const double below_zero = Zeta(s, 1 - fraction) - Zeta(s, 1 - x);
    return Zeta(s, fraction) + (is_even ? below_zero : -below_zero);
  }
  // Past an order of 170 the factorial that multiplies this is infinite anyway.
  const double far = kAsymptotic + std::min(s, 170.0);
  double sum = 0;
  for (; x < far; x += 1) sum += InversePower(x, s);
  return sum + InversePower(x, s - 1) / (s - 1) + Corrections(s, x);
}

double Polygamma(double order, double x) {
  if (!(order >= 0) || std::isinf(order) || order != std::floor(order)) return kNan;
  if (order == 0) return Digamma(x);
  return (std::fmod(order, 2) == 0 ? -1 : 1) * std::tgamma(order + 1) * Zeta(order + 1, x);
}

}  // namespace

void RegisterGammaOps(OpRegistry& registry) {
  DefineUnary(registry, "Lgamma",
              {.loops = Costly<FloatTypes>(kLgamma), .function = simd::Function::kLgamma})
      .Doc("Gives the logarithm of the gamma function's magnitude at each element.");
  DefineUnary(registry, "Digamma",
              {.loops = Costly<FloatTypes>([]<typename T>(T x) { return T(Digamma(x)); }),
               .function = simd::Function::kDigamma})
      .Doc("Gives the derivative of Lgamma at each element.");
  DefineElementwise(
      registry, "Polygamma", {"a", "x"}, "z",
      {.loops = Costly<FloatTypes>([]<typename T>(T a, T x) { return T(Polygamma(a, x)); })})
      .Doc("Gives the derivative of order `a` of Digamma at each element of x.");
}

}  // namespace runnel::internal
