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

double Magnitude(complex128 z) { return std::abs(z); }

absl::Status CheckParts(DataType whole, DataType part) {
  if (PartType(whole) == part) return absl::OkStatus();
  return InvalidArgument("the parts of a ", whole, " are ", PartType(whole), ", not ", part);
}

absl::Status PartShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckParts(c.input_type(0), c.output_type(0)));
  return BroadcastShape(c);
}

absl::Status ComplexShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckParts(c.output_type(0), c.input_type(0)));
  return BroadcastShape(c);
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
  op.Input(input).Output(output).Shape(PartShape);
  op.Attr("T: {complextype} = DT_COMPLEX64").Attr("Tout: {float, double} = DT_FLOAT");
  return op;
}

}  // namespace

void RegisterComplexOps(OpRegistry& registry) {
  DefineLoop(
      registry, "Complex",
      {.loops = Cheap<FloatTypes>([](auto real, auto imag) { return std::complex(real, imag); }),
       .function = simd::Function::kComplex})
      .Doc("Makes complex numbers from their real and imaginary parts.")
      .Input("real: T")
      .Input("imag: T")
      .Output("out: Tout")
      .Attr("T: {float, double} = DT_FLOAT")
      .Attr("Tout: {complextype} = DT_COMPLEX64")
      .Shape(ComplexShape);
  DefineLoop(registry, "Conj", {Just<ComplexTypes>(simd::Opcode::kConjugate)})
      .Doc("Gives the complex conjugate of each element.")
      .Input("input: T")
      .Output("output: T")
      .Attr("T: {complextype} = DT_COMPLEX64");
  DefinePart(registry, "Real",
             {.loops = Cheap<ComplexTypes>([](auto z) { return z.real(); }),
              .function = simd::Function::kReal})
      .Doc("Gives the real part of each element.");
  DefinePart(registry, "Imag",
             {.loops = Cheap<ComplexTypes>([](auto z) { return z.imag(); }),
              .function = simd::Function::kImag})
      .Doc("Gives the imaginary part of each element.");
  DefinePart(registry, "Angle",
             {.loops = Costly<ComplexTypes>([](auto z) { return std::arg(z); }),
              .function = simd::Function::kAngle})
      .Doc("Gives the angle of each complex element, from -pi to pi.");
  DefinePart(registry, "ComplexAbs",
             {.loops = Costly<ComplexTypes>([](auto z) { return Magnitude(z); }),
              .function = simd::Function::kAbs},
             "x: T", "y: Tout")
      .Doc("Gives the magnitude of each complex element.");
}

}  // namespace runnel::internal
