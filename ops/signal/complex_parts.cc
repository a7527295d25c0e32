// Making complex numbers, and taking them apart.

#include <cmath>
#include <complex>
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/signal/register.h"

namespace runnel::internal {
namespace {

// The squares of floats neither overflow nor vanish in double.
float Magnitude(complex64 z) {
  const double square = double{z.real()} * z.real() + double{z.imag()} * z.imag();
  return std::isnan(square) ? std::abs(z) : static_cast<float>(std::sqrt(square));
}

OpBuilder DefineLoop(OpRegistry& registry, absl::string_view name, Methods methods) {
  OpBuilder op = registry.Define(name);
  SetRule(op, RuleOf(std::move(methods))).Shape(BroadcastShape);
  return op;
}

OpBuilder DefinePart(OpRegistry& registry, absl::string_view name, Methods methods,
                     absl::string_view input = "input: T",
                     absl::string_view output = "output: Tout") {
  OpBuilder op = DefineLoop(registry, name, std::move(methods));
  op.Input(input).Output(output);
  op.Attr("T: {complex64} = DT_COMPLEX64").Attr("Tout: {float} = DT_FLOAT");
  return op;
}

}  // namespace

void RegisterComplexOps(OpRegistry& registry) {
  DefineLoop(registry, "Complex",
             {.loops = Cheap<TypeList<float>>(
                  [](float real, float imag) { return complex64(real, imag); }),
              .function = simd::Function::kComplex})
      .Doc("Makes complex numbers from their real and imaginary parts.")
      .Input("real: T")
      .Input("imag: T")
      .Output("out: Tout")
      .Attr("T: {float} = DT_FLOAT")
      .Attr("Tout: {complex64} = DT_COMPLEX64");
  DefineLoop(registry, "Conj", {Just<ComplexTypes>(simd::Opcode::kConjugate)})
      .Doc("Gives the complex conjugate of each element.")
      .Input("input: T")
      .Output("output: T")
      .Attr("T: {complex64} = DT_COMPLEX64");
  DefinePart(registry, "Real",
             {.loops = Cheap<ComplexTypes>([](complex64 z) { return z.real(); }),
              .function = simd::Function::kReal})
      .Doc("Gives the real part of each element.");
  DefinePart(registry, "Imag",
             {.loops = Cheap<ComplexTypes>([](complex64 z) { return z.imag(); }),
              .function = simd::Function::kImag})
      .Doc("Gives the imaginary part of each element.");
  DefinePart(registry, "Angle",
             {.loops = Costly<ComplexTypes>([](complex64 z) { return std::arg(z); }),
              .function = simd::Function::kAngle})
      .Doc("Gives the angle of each complex element, from -pi to pi.");
  DefinePart(registry, "ComplexAbs",
             {.loops = Costly<ComplexTypes>([](complex64 z) { return Magnitude(z); }),
              .function = simd::Function::kAbs},
             "x: T", "y: Tout")
      .Doc("Gives the magnitude of each complex element.");
}

}  // namespace runnel::internal
