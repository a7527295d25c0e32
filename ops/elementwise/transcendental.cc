// Exponentials, logarithms, and the circular, hyperbolic and error functions.
#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

template <typename T>
T Expm1(T x) {
  return std::expm1(x);
}
// The real part, e^a cos b - 1, is rearranged so that nothing cancels near zero.
complex64 Expm1(complex64 x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(a) < 1)) return std::exp(x) - 1.f;
  const double half_sine = std::sin(b / 2);
  return complex64(std::expm1(a) * std::cos(b) - 2 * half_sine * half_sine,
                   std::exp(a) * std::sin(b));
}

template <typename T>
T Log1p(T x) {
  return std::log1p(x);
}
// The same care for the real part, log |1 + x|.
complex64 Log1p(complex64 x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(x) < 0.5f)) return std::log(1.f + x);
  return complex64(std::log1p(a * (2 + a) + b * b) / 2, std::atan2(b, 1 + a));
}

// std::lgamma writes the sign to a global, which threads would race for.
constexpr auto kLgamma = []<typename T>(T x) {
  int sign;
  return static_cast<T>(lgamma_r(x, &sign));
};

void RegisterExponentials(OpRegistry& registry) {
  DefineUnary(registry, "Exp", Costly<InexactTypes>([](auto x) { return std::exp(x); }))
      .Doc("Raises e to the power of each element.");
  DefineUnary(registry, "Expm1", Costly<InexactTypes>([](auto x) { return Expm1(x); }))
      .Doc("Gives exp(x) - 1 for each element, accurately near zero.");
  DefineUnary(registry, "Log", Costly<InexactTypes>([](auto x) { return std::log(x); }))
      .Doc("Gives the natural logarithm of each element.");
  DefineUnary(registry, "Log1p", Costly<InexactTypes>([](auto x) { return Log1p(x); }))
      .Doc("Gives log(1 + x) for each element, accurately near zero.");
  DefineBinary(registry, "Xlogy", Costly<InexactTypes>([]<typename T>(T x, T y) {
                 return x == T() ? T() : x * std::log(y);
               }))
      .Doc("Gives x * log(y), or 0 wherever x is 0.");
  DefineBinary(registry, "Xlog1py", Costly<InexactTypes>([]<typename T>(T x, T y) {
                 return x == T() ? T() : x * Log1p(y);
               }))
      .Doc("Gives x * log(1 + y), or 0 wherever x is 0.");
  DefineUnary(registry, "Erf", Costly<FloatTypes>([](auto x) { return std::erf(x); }))
      .Doc("Gives the error function of each element.");
  DefineUnary(registry, "Erfc", Costly<FloatTypes>([](auto x) { return std::erfc(x); }))
      .Doc("Gives 1 - erf(x) for each element, accurately where it is small.");
  DefineUnary(registry, "Lgamma", Costly<FloatTypes>(kLgamma))
      .Doc("Gives the logarithm of the gamma function's magnitude at each element.");
}

void RegisterCircular(OpRegistry& registry) {
  DefineUnary(registry, "Sin", Costly<InexactTypes>([](auto x) { return std::sin(x); }))
      .Doc("Gives the sine of each element, an angle in radians.");
  DefineUnary(registry, "Cos", Costly<InexactTypes>([](auto x) { return std::cos(x); }))
      .Doc("Gives the cosine of each element, an angle in radians.");
  DefineUnary(registry, "Tan", Costly<InexactTypes>([](auto x) { return std::tan(x); }))
      .Doc("Gives the tangent of each element, an angle in radians.");
  DefineUnary(registry, "Asin", Costly<InexactTypes>([](auto x) { return std::asin(x); }))
      .Doc("Gives the inverse sine of each element.");
  DefineUnary(registry, "Acos", Costly<InexactTypes>([](auto x) { return std::acos(x); }))
      .Doc("Gives the inverse cosine of each element.");
  DefineUnary(registry, "Atan", Costly<InexactTypes>([](auto x) { return std::atan(x); }))
      .Doc("Gives the inverse tangent of each element.");
  DefineElementwise(registry, "Atan2", {"y", "x"}, "z",
                    Costly<FloatTypes>([](auto y, auto x) { return std::atan2(y, x); }))
      .Doc("Gives the angle of each point (x, y), from -pi to pi.");
}

void RegisterHyperbolic(OpRegistry& registry) {
  DefineUnary(registry, "Sinh", Costly<InexactTypes>([](auto x) { return std::sinh(x); }))
      .Doc("Gives the hyperbolic sine of each element.");
  DefineUnary(registry, "Cosh", Costly<InexactTypes>([](auto x) { return std::cosh(x); }))
      .Doc("Gives the hyperbolic cosine of each element.");
  DefineUnary(registry, "Tanh", Costly<InexactTypes>([](auto x) { return std::tanh(x); }))
      .Doc("Gives the hyperbolic tangent of each element.");
  DefineUnary(registry, "Asinh", Costly<InexactTypes>([](auto x) { return std::asinh(x); }))
      .Doc("Gives the inverse hyperbolic sine of each element.");
  DefineUnary(registry, "Acosh", Costly<InexactTypes>([](auto x) { return std::acosh(x); }))
      .Doc("Gives the inverse hyperbolic cosine of each element.");
  DefineUnary(registry, "Atanh", Costly<InexactTypes>([](auto x) { return std::atanh(x); }))
      .Doc("Gives the inverse hyperbolic tangent of each element.");
}

}  // namespace

void RegisterTranscendentalOps(OpRegistry& registry) {
  RegisterExponentials(registry);
  RegisterCircular(registry);
  RegisterHyperbolic(registry);
}

}  // namespace runnel::internal
