// Gradients of the parts of complex numbers, and of Fourier transforms.

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

Term AsComplex(Term real) { return CastTo(real, ComplexType(real.type())); }
Term AsImaginary(Term x) {
  return Op("Complex", {Constant(x, 0), x}, {{"Tout", ComplexType(x.type())}});
}
Term Part(const char* op, Term z) { return Op(op, {z}, {{"Tout", PartType(z.type())}}); }

// Counted from the end.
int FirstTransformed(const GradientContext& c) {
  const std::string& op = c.node().type_string();
  return op.ends_with("3D") ? -3 : op.ends_with("2D") ? -2 : -1;
}

// The transform `family` over as many dimensions as the node's own.
std::string OfSameRank(const GradientContext& c, absl::string_view family) {
  const int rank = -FirstTransformed(c);
  return rank == 1 ? std::string(family) : Text(family, rank, "D");
}

Term CountPoints(const GradientContext& c, Term signal, DataType type) {
  return CastTo(CastTo(ProductOf(Tail(ShapeOf(signal), FirstTransformed(c))), PartType(type)),
                type);
}

// Cuts the end off each dimension, or adds zeros there.
Term FitTo(Term x, Term shape) {
  const Term kept = Op("Minimum", {ShapeOf(x), shape}), zeros = Op("ZerosLike", {shape});
  return Op("Pad",
            {Op("Slice", {x, zeros, kept}), Op("Pack", {zeros, shape - kept}, {{"axis", 1}})});
}

// The op is the first half of a complex transform.
void RealTransformGradient(GradientContext& c) {
  const Term g = c.grad(), lengths = c.input(1);
  const Term whole = FitTo(g, Joined({Head(ShapeOf(g), FirstTransformed(c)), lengths}));
  const Term signal = Part("Real", Op(OfSameRank(c, "IFFT").c_str(), {whole}));
  const Term scaled = signal * CastTo(ProductOf(lengths), signal.type());
  c.Set(0, CastTo(ReshapeLike(FitTo(scaled, ShapeOf(c.input(0))), c.input(0)), c.input(0).type()));
}

// Each bin stands for its mirror image too, unless it is its own.
void InverseRealTransformGradient(GradientContext& c) {
  const DataType type = c.input(0).type(), real = PartType(type);
  const Term g = CastTo(c.grad(), real), lengths = c.input(1);
  const Term spectrum = Op(OfSameRank(c, "RFFT").c_str(), {g, lengths}, {{"Tcomplex", type}});
  const Term doubled = Op("Range", {0, DimOf(spectrum, -1) * 2, 2});
  const Term is_own = Op("Equal", {Op("FloorMod", {doubled, Op("Maximum", {DimOf(g, -1), 1})}), 0});
  const Term weights = (2 - CastTo(is_own, real)) / CountPoints(c, g, real);
  c.Set(0, ReshapeLike(FitTo(spectrum * AsComplex(weights), ShapeOf(c.input(0))), c.input(0)));
}

}  // namespace

void RegisterSignalGradients(GradientTable& table) {
  table.Add("Complex", [](GradientContext& c) {
    if (c.wants(0)) c.Set(0, SumLike(Part("Real", c.grad()), c.input(0), c.input(1)));
    if (c.wants(1)) c.Set(1, SumLike(Part("Imag", c.grad()), c.input(1), c.input(0)));
  });
  table.Add("Conj", [](GradientContext& c) { c.Set(0, Conjugate(c.grad())); });
  table.Add("Real", [](GradientContext& c) { c.Set(0, AsComplex(c.grad())); });
  table.Add("Imag", [](GradientContext& c) { c.Set(0, AsImaginary(c.grad())); });
  table.Add("Angle",
            [](GradientContext& c) { c.Set(0, AsImaginary(c.grad()) / Conjugate(c.input(0))); });
  table.Add("ComplexAbs", [](GradientContext& c) {
    c.Set(0, Op("DivNoNan", {AsComplex(c.grad()) * c.input(0), AsComplex(c.output())}));
  });
  table.Add("FFT FFT2D FFT3D", [](GradientContext& c) {
    const Term g = c.grad();
    c.Set(0, Op(OfSameRank(c, "IFFT").c_str(), {g}) * CountPoints(c, g, g.type()));
  });
  table.Add("IFFT IFFT2D IFFT3D", [](GradientContext& c) {
    const Term g = c.grad();
    c.Set(0, Op(OfSameRank(c, "FFT").c_str(), {g}) / CountPoints(c, g, g.type()));
  });
  table.Add("RFFT RFFT2D RFFT3D", RealTransformGradient);
  table.Add("IRFFT IRFFT2D IRFFT3D", InverseRealTransformGradient);
  table.AddLacking("AudioSpectrogram Mfcc");
}

}  // namespace runnel::internal
