#include "runnel/ops/compute/epilogue.h"

namespace runnel::internal {
namespace {

void DeclareAttrs(OpBuilder& op) {
  Epilogue::DeclareActivation(op.Attr("num_scales: int >= 0 = 0")
                                  .Attr("num_biases: int >= 0 = 0")
                                  .Attr("num_residuals: int >= 0 = 0"));
}

}  // namespace

void Epilogue::DeclareActivation(OpBuilder& op) {
  op.Attr("activation: int = 0").Attr("activation_arguments: list(float) = []");
}

void Epilogue::Declare(OpBuilder& op) {
  DeclareAttrs(op.Input("scale: num_scales * T")
                   .Input("bias: num_biases * T")
                   .Input("residual: num_residuals * T")
                   .Attr("T: {float, double}"));
}

void Epilogue::DeclareForBfloat16(OpBuilder& op) {
  DeclareAttrs(op.Input("scale: num_scales * float")
                   .Input("bias: num_biases * float")
                   .Input("residual: num_residuals * Tresidual")
                   .Attr("T: {float, bfloat16}")
                   .Attr("Tinput: {float, bfloat16}")
                   .Attr("Tresidual: {float, bfloat16} = DT_FLOAT"));
}

Epilogue::Epilogue(const AttrMap& attrs)
    : has_scale(attrs["num_scales"].Int() > 0),
      has_bias(attrs["num_biases"].Int() > 0),
      has_residual(attrs["num_residuals"].Int() > 0),
      residual_is_bfloat16(attrs["Tresidual"].Type() == DT_BFLOAT16) {
  const std::vector<float>& arguments = attrs["activation_arguments"].Floats();
  if (arguments.size() != 3) return;
  activation = {static_cast<simd::Activation::Kind>(attrs["activation"].Int()), arguments[0],
                arguments[1], arguments[2]};
}

void Epilogue::WriteTo(AttrMap& attrs) const {
  attrs.Set("num_scales", int{has_scale});
  attrs.Set("num_biases", int{has_bias});
  attrs.Set("num_residuals", int{has_residual});
  WriteActivation(activation, attrs);
}

void Epilogue::WriteActivation(const simd::Activation& activation, AttrMap& attrs) {
  attrs.Set("activation", static_cast<int>(activation.kind));
  attrs.Set("activation_arguments",
            std::vector<float>{activation.min, activation.max, activation.alpha});
}

absl::Status Epilogue::CheckShapes(const ShapeContext& c, const PartialShape& output) const {
  for (int i = kFirstInput; i < c.num_inputs(); ++i) {
    const PartialShape wanted = i < residual_input() ? PartialShape{output.dim(-1)} : output;
    if (c.input(i).IsCompatibleWith(wanted)) continue;
    return InvalidArgument(i < residual_input() ? "a scale or bias" : "the residual",
                           " must have shape ", wanted, ", got ", c.input(i));
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
