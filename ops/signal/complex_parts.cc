// Making complex numbers, and taking them apart.

#include <complex>

#include "runnel/ops/elementwise/traversal.h"
#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/ops/signal/register.h"
#include "runnel/simd/fourier/magnitudes.h"

namespace runnel::internal {
namespace {

void MagnitudeRun(const void* const* inputs, void* output, size_t count) {
  simd::Magnitudes(static_cast<const float*>(inputs[0]), count, static_cast<float*>(output));
}
constexpr TypedLoops::Entry kMagnitudes[] = {{DT_COMPLEX64, &MagnitudeRun}};

OpBuilder DefineLoop(OpRegistry& registry, absl::string_view name, const TypedLoops& loops) {
  OpBuilder op = registry.Define(name);
  op.Shape(BroadcastShape).Kernel([loops](KernelSetup& s) -> absl::StatusOr<Kernel> {
    return Traversal(s, {.nanoseconds_each = NanosecondsEach(loops.cost)})
        .Bind(loops.Find(s.input_type(0)));
  });
  return op;
}

OpBuilder DefinePart(OpRegistry& registry, absl::string_view name, const TypedLoops& loops,
                     absl::string_view input = "input: T",
                     absl::string_view output = "output: Tout") {
  OpBuilder op = DefineLoop(registry, name, loops);
  op.Input(input).Output(output);
  op.Attr("T: {complex64} = DT_COMPLEX64").Attr("Tout: {float} = DT_FLOAT");
  return op;
}

}  // namespace

void RegisterComplexOps(OpRegistry& registry) {
  using Complex = TypeList<complex64>;
  DefineLoop(registry, "Complex",
             Cheap<TypeList<float>>([](float real, float imag) { return complex64(real, imag); }))
      .Doc("Makes complex numbers from their real and imaginary parts.")
      .Input("real: T")
      .Input("imag: T")
      .Output("out: Tout")
      .Attr("T: {float} = DT_FLOAT")
      .Attr("Tout: {complex64} = DT_COMPLEX64");
  DefineLoop(registry, "Conj", Cheap<Complex>([](complex64 z) { return std::conj(z); }))
      .Doc("Gives the complex conjugate of each element.")
      .Input("input: T")
      .Output("output: T")
      .Attr("T: {complex64} = DT_COMPLEX64");
  DefinePart(registry, "Real", Cheap<Complex>([](complex64 z) { return z.real(); }))
      .Doc("Gives the real part of each element.");
  DefinePart(registry, "Imag", Cheap<Complex>([](complex64 z) { return z.imag(); }))
      .Doc("Gives the imaginary part of each element.");
  DefinePart(registry, "Angle", Costly<Complex>([](complex64 z) { return std::arg(z); }))
      .Doc("Gives the angle of each complex element, from -pi to pi.");
  DefinePart(registry, "ComplexAbs", {kMagnitudes, Cost::kCheap}, "x: T", "y: Tout")
      .Doc("Gives the magnitude of each complex element.");
}

}  // namespace runnel::internal
