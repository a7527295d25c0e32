// Exponentials, logarithms, and the circular, hyperbolic and error functions.
#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;
using simd::Function;

void RegisterExponentials(OpRegistry& registry) {
  DefineUnary(registry, "Exp", {Just<InexactTypes>(kExp)})
      .Doc("Raises e to the power of each element.");
  DefineUnary(registry, "Expm1", {Just<InexactTypes>(kExpm1)})
      .Doc("Gives exp(x) - 1 for each element, accurately near zero.");
  DefineUnary(registry, "Log", {Just<InexactTypes>(kLog)})
      .Doc("Gives the natural logarithm of each element.");
  DefineUnary(registry, "Log1p", {Just<InexactTypes>(kLog1p)})
      .Doc("Gives log(1 + x) for each element, accurately near zero.");
  DefineBinary(registry, "Xlogy",
               {Coded<InexactTypes>({{{kLog}, 1}, {{kMul}, 0, 2}, {{kUnlessZero}, 3, 0}})})
      .Doc("Gives x * log(y), or 0 wherever x is 0.");
  DefineBinary(registry, "Xlog1py",
               {Coded<InexactTypes>({{{kLog1p}, 1}, {{kMul}, 0, 2}, {{kUnlessZero}, 3, 0}})})
      .Doc("Gives x * log(1 + y), or 0 wherever x is 0.");
  DefineUnary(registry, "Erf", {Just<FloatTypes>(kErf)})
      .Doc("Gives the error function of each element.");
  DefineUnary(registry, "Erfc", {Just<FloatTypes>(kErfc)})
      .Doc("Gives 1 - erf(x) for each element, accurately where it is small.");
}

void RegisterCircular(OpRegistry& registry) {
  DefineUnary(registry, "Sin", {Just<InexactTypes>(kSin)})
      .Doc("Gives the sine of each element, an angle in radians.");
  DefineUnary(registry, "Cos", {Just<InexactTypes>(kCos)})
      .Doc("Gives the cosine of each element, an angle in radians.");
  DefineUnary(registry, "Tan",
              {.loops = Costly<InexactTypes>([](auto x) { return std::tan(x); }),
               .function = Function::kTan})
      .Doc("Gives the tangent of each element, an angle in radians.");
  DefineUnary(registry, "Asin",
              {.loops = Costly<InexactTypes>([](auto x) { return std::asin(x); }),
               .function = Function::kAsin})
      .Doc("Gives the inverse sine of each element.");
  DefineUnary(registry, "Acos",
              {.loops = Costly<InexactTypes>([](auto x) { return std::acos(x); }),
               .function = Function::kAcos})
      .Doc("Gives the inverse cosine of each element.");
  DefineUnary(registry, "Atan",
              {.loops = Costly<InexactTypes>([](auto x) { return std::atan(x); }),
               .function = Function::kAtan})
      .Doc("Gives the inverse tangent of each element.");
  DefineElementwise(registry, "Atan2", {"y", "x"}, "z",
                    {.loops = Costly<FloatTypes>([](auto y, auto x) { return std::atan2(y, x); }),
                     .function = Function::kAtan2})
      .Doc("Gives the angle of each point (x, y), from -pi to pi.");
}

void RegisterHyperbolic(OpRegistry& registry) {
  DefineUnary(registry, "Sinh",
              {.loops = Costly<InexactTypes>([](auto x) { return std::sinh(x); }),
               .function = Function::kSinh})
      .Doc("Gives the hyperbolic sine of each element.");
  DefineUnary(registry, "Cosh",
              {.loops = Costly<InexactTypes>([](auto x) { return std::cosh(x); }),
               .function = Function::kCosh})
      .Doc("Gives the hyperbolic cosine of each element.");
  DefineUnary(registry, "Tanh", {Just<InexactTypes>(kTanh)})
      .Doc("Gives the hyperbolic tangent of each element.");
  DefineUnary(registry, "Asinh",
              {.loops = Costly<InexactTypes>([](auto x) { return std::asinh(x); }),
               .function = Function::kAsinh})
      .Doc("Gives the inverse hyperbolic sine of each element.");
  DefineUnary(registry, "Acosh",
              {.loops = Costly<InexactTypes>([](auto x) { return std::acosh(x); }),
               .function = Function::kAcosh})
      .Doc("Gives the inverse hyperbolic cosine of each element.");
  DefineUnary(registry, "Atanh",
              {.loops = Costly<InexactTypes>([](auto x) { return std::atanh(x); }),
               .function = Function::kAtanh})
      .Doc("Gives the inverse hyperbolic tangent of each element.");
}

}  // namespace

void RegisterTranscendentalOps(OpRegistry& registry) {
  RegisterExponentials(registry);
  RegisterCircular(registry);
  RegisterHyperbolic(registry);
}

}  // namespace runnel::internal
