// Functions that are defined by integrals: Dawson's, the exponential one, Fresnel's and Spence's.
// Each has a slow form, from which its table is made. The series are those of the NIST Digital
// Library of Mathematical Functions, chapters 6, 7 and 25.

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/piecewise_polynomial.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// Its extra digits absorb the rounding of a long sum.
using Wide = long double;

constexpr double kPi = std::numbers::pi;
constexpr Wide kNegligible = 1e-18L;

// The sum of term(k) / divisor(k) for k from 0, where term(0) is 1 and ratio(k) is
// term(k) / term(k - 1). The terms must become negligible.
template <typename Ratio, typename Divisor>
Wide Series(Ratio ratio, Divisor divisor) {
  Wide term = 1, sum = 1 / Wide(divisor(0));
  for (int k = 1; std::abs(term) > kNegligible * std::abs(sum); ++k) {
    term *= ratio(k);
    sum += term / divisor(k);
  }
  return sum;
}
template <typename Ratio>
Wide Series(Ratio ratio) {
  return Series(ratio, [](int) { return 1; });
}

// From here on, an asymptotic series in k! / x^k has negligible terms before it diverges.
constexpr double kAsymptotic = 45;

// An odd function's value, given that at |x|. As in TensorFlow, it is never -0.
template <typename T>
T WithSignOf(T x, double size) {
  return std::copysign(static_cast<T>(size), x) + 0;
}

// For x >= 0.
double Dawson(double x) {
  const Wide square = Wide{x} * x;
  if (square > kAsymptotic) {
    return static_cast<double>(Series([=](int k) { return (k - 0.5L) / square; }) / 2 / x);
  }
  const Wide sum = Series([=](int k) { return square / k; }, [](int k) { return 2 * k + 1; });
  return static_cast<double>(x * sum * std::exp(-square));
}

double ExponentialIntegral(double x) {
  if (!(x >= 0)) return NAN;
  if (x > kAsymptotic) {
    const double root = std::exp(x / 2);  // exp(x) overflows before the result does.
    const auto sum = static_cast<double>(Series([=](int k) { return Wide(k) / x; }));
    return std::isinf(root) && std::isfinite(x) ? root : root * (sum / x) * root;
  }
  const Wide sum = Series([=](int k) { return Wide{x} / (k + 1); }, [](int k) { return k + 1; });
  return static_cast<double>(std::numbers::egamma_v<Wide> + std::log(Wide{x}) + x * sum);
}

// The auxiliary functions g + i f of Fresnel's integrals, for x >= 1. They are those of erfc on the
// diagonal, whose continued fraction is evaluated from its end.
std::complex<double> FresnelAuxiliary(double x) {
  const double phase = kPi * x * x;
  std::complex<double> tail = 0;
  for (int k = 5 + static_cast<int>(450 / phase); k > 0; --k) {
    const std::complex<double> below = std::complex<double>(4 * k + 1, -phase) - tail;
    tail = std::conj(below) * (2.0 * k * (2 * k - 1) / std::norm(below));
  }
  const std::complex<double> below = std::complex<double>(1, -phase) - tail;
  return std::conj(below) * (x / std::norm(below));
}
double FresnelF(double x) { return FresnelAuxiliary(x).imag(); }
double FresnelG(double x) { return FresnelAuxiliary(x).real(); }

// Fresnel's integral from the auxiliary functions.
template <bool kCosine>
double FromAuxiliary(double x, double f, double g) {
  // The angle is pi x^2 / 2, of which whole turns are removed exactly.
  const double square = x * x, rest = std::fma(x, x, -square);
  const double angle = kPi / 2 * (square - 4 * std::nearbyint(square / 4) + rest);
  const double sine = std::sin(angle), cosine = std::cos(angle);
  return 0.5 + (kCosine ? f * sine - g * cosine : -f * cosine - g * sine);
}

// For x >= 0.
template <bool kCosine>
double Fresnel(double x) {
  if (x > 0x1p53) return 0.5;
  if (x > 1.8) {
    const std::complex<double> auxiliary = FresnelAuxiliary(x);
    return FromAuxiliary<kCosine>(x, auxiliary.imag(), auxiliary.real());
  }
  constexpr int kFirst = kCosine ? 0 : 1;
  const Wide angle = std::numbers::pi_v<Wide> / 2 * x * x;
  const Wide sum =
      Series([=](int k) { return -angle * angle / ((2 * k + kFirst) * (2 * k + kFirst - 1)); },
             [](int k) { return 4 * k + 2 * kFirst + 1; });
  return static_cast<double>(sum * x * (kCosine ? 1 : angle));
}

// From 4 on, the integrals turn too quickly for a table, but the auxiliary functions are smooth.
// The tables of those start at 4 too.
constexpr double kAuxiliaryScale = 1 << (2 - PiecewisePolynomial::kLowestExponent);
double ScaledFresnelF(double x) { return FresnelF(x * kAuxiliaryScale); }
double ScaledFresnelG(double x) { return FresnelG(x * kAuxiliaryScale); }

template <bool kCosine>
constexpr auto kFresnel = []<typename T>(T x) {
  const double size = std::abs(x), scaled = size / kAuxiliaryScale;
  const double y = size >= 4 && size < 0x1p53
                       ? FromAuxiliary<kCosine>(size, Tabulated<T, ScaledFresnelF, -3>(scaled),
                                                Tabulated<T, ScaledFresnelG, -3>(scaled))
                       : Tabulated<T, Fresnel<kCosine>, 2>(size);
  return WithSignOf(x, y);
};

// The dilogarithm of `z` over z, for |z| <= 1/2.
Wide DilogarithmRatio(Wide z) {
  return Series([=](int) { return z; }, [](int k) { return (k + 1) * (k + 1); });
}

// Spence's function is the dilogarithm of 1 - x. This is that over 1 - x, which has no zero.
double SpenceRatio(double argument) {
  constexpr Wide kAtZero = std::numbers::pi_v<Wide> * std::numbers::pi_v<Wide> / 6;
  if (!(argument >= 0) || std::isinf(argument)) return NAN;
  if (argument == 0) return static_cast<double>(kAtZero);
  const Wide x = argument, y = argument > 1 ? 1 / x : x, log = std::log(y);
  if (y >= 0.5L && x <= 1) return static_cast<double>(DilogarithmRatio(1 - x));
  const Wide at_y = y >= 0.5L ? (x - 1) / x * DilogarithmRatio((x - 1) / x)
                              : kAtZero - log * std::log1p(-y) - y * DilogarithmRatio(y);
  return static_cast<double>((x > 1 ? -at_y - log * log / 2 : at_y) / (1 - x));
}

}  // namespace

void RegisterIntegralOps(OpRegistry& registry) {
  DefineUnary(registry, "Dawsn", {.loops = Costly<FloatTypes>([]<typename T>(T x) {
                                    return WithSignOf(x, Tabulated<T, Dawson, 11>(std::abs(x)));
                                  })})
      .Doc("Gives exp(-x^2) times the integral of exp(t^2) from 0 to each element x.");
  DefineUnary(registry, "Expint", {.loops = Costly<FloatTypes>([]<typename T>(T x) {
                                     return static_cast<T>(Tabulated<T, ExponentialIntegral>(x));
                                   })})
      .Doc("Gives the integral of exp(t) / t up to each element; NaN for a negative one.");
  DefineUnary(registry, "FresnelCos", {.loops = Costly<FloatTypes>(kFresnel<true>)})
      .Doc("Gives the integral of cos(pi t^2 / 2) from 0 to each element.");
  DefineUnary(registry, "FresnelSin", {.loops = Costly<FloatTypes>(kFresnel<false>)})
      .Doc("Gives the integral of sin(pi t^2 / 2) from 0 to each element.");
  DefineUnary(registry, "Spence",
              {.loops = Costly<FloatTypes>([]<typename T>(T x) {
                 return static_cast<T>((1.0 - x) * Tabulated<T, SpenceRatio, 11>(x));
               })})
      .Doc("Gives the integral of log(t) / (1 - t) from 1 to each element.");
}

}  // namespace runnel::internal
