#include "runnel/ops/quantized/byte_epilogue.h"

#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/epilogue.h"

namespace runnel::internal {
namespace {

bool IsCode(int64_t value, DataType type) {
  return type == DT_INT8 ? value >= -128 && value <= 127 : value >= 0 && value <= 255;
}

}  // namespace

void ByteEpilogue::Declare(OpBuilder& op) {
  op.Input("input: T")
      .Input("weights: Tcodes")
      .Input("residual: num_residuals * Tresidual")
      .Output("output: Tout")
      .Attr("T: {int8, uint8}")
      .Attr("Tcodes: {int8, uint8}")
      .Attr("Tout: {int8, uint8, float}")
      .Attr("Tresidual: {int8, uint8, float} = DT_FLOAT")
      .Attr("num_residuals: int >= 0 = 0")
      .Attr("input_zero: int")
      .Attr("weight_zeros: list(int)")
      .Attr("scales: list(float)")
      .Attr("biases: list(float)")
      .Attr("activation: int = 0")
      .Attr("activation_arguments: list(float) = []")
      .Attr("residual_zero: int = 0")
      .Attr("addition: list(float) = []");
}

ByteEpilogue::ByteEpilogue(const AttrMap& attrs)
    : input_zero(attrs["input_zero"].Int()),
      weight_zeros(attrs["weight_zeros"].Ints()),
      scales(attrs["scales"].Floats()),
      biases(attrs["biases"].Floats()),
      activation(Epilogue(attrs).activation),
      output_type(attrs["Tout"].Type()),
      residual_type(attrs["num_residuals"].Int() > 0 ? attrs["Tresidual"].Type() : DT_INVALID) {
  const std::vector<float>& terms = attrs["addition"].Floats();
  if (terms.size() != 5) return;
  const auto zero = static_cast<uint8_t>(attrs["residual_zero"].Int());
  const bool is_signed = residual_type == DT_INT8;
  addition = {{is_signed, is_signed ? static_cast<int8_t>(zero) : zero},
              terms[0],
              terms[1],
              terms[2],
              terms[3],
              terms[4]};
}

void ByteEpilogue::WriteTo(AttrMap& attrs) const {
  attrs.Set("input_zero", input_zero);
  attrs.Set("weight_zeros", weight_zeros);
  attrs.Set("scales", scales);
  attrs.Set("biases", biases);
  attrs.Set("activation", static_cast<int>(activation.kind));
  attrs.Set("activation_arguments", std::vector{activation.min, activation.max, activation.alpha});
  attrs.Set("Tout", output_type);
  attrs.Set("num_residuals", int{residual_type != DT_INVALID});
  if (residual_type == DT_INVALID) return;
  attrs.Set("Tresidual", residual_type);
  attrs.Set("residual_zero", addition.other_coding.zero);
  attrs.Set("addition", std::vector{addition.own_scale, addition.other_scale, addition.offset,
                                    addition.low, addition.high});
}

absl::Status ByteEpilogue::Check(ShapeContext& c, const PartialShape& output, int64_t depth) const {
  c.set_output(0, output);
  if (depth < 1 || depth > static_cast<int64_t>(simd::kMaxByteDepth)) {
    return InvalidArgument("a sum must have from 1 to ", simd::kMaxByteDepth, " terms, got ",
                           depth);
  }
  for (const int64_t count : {std::ssize(weight_zeros), std::ssize(scales), std::ssize(biases)}) {
    if (DimsAgree(count, output.dim(-1))) continue;
    return InvalidArgument("each channel of ", output,
                           " needs a scale, a bias and a zero point, got ", count);
  }
  const auto is_weight = [&](int64_t zero) { return IsCode(zero, c.input_type(1)); };
  if (!IsCode(input_zero, c.input_type(0)) || !std::ranges::all_of(weight_zeros, is_weight)) {
    return InvalidArgument("a zero point must be a code of its tensor's type");
  }
  if (output_type != DT_FLOAT && activation.kind != simd::Activation::Kind::kClamp) {
    return InvalidArgument("an output of codes needs a clamp");
  }
  if (residual_type == DT_INVALID || (c.input(kResidual).IsCompatibleWith(output) &&
                                      DataTypeSize(residual_type) == DataTypeSize(output_type))) {
    return absl::OkStatus();
  }
  return InvalidArgument("the residual must be like the output, ", output_type, output, ", got ",
                         residual_type, c.input(kResidual));
}

ByteColumns::ByteColumns(const KernelSetup& s, size_t repeats)
    : epilogue_(s.attrs()), input_is_signed_(s.input_type(0) == DT_INT8) {
  const size_t channels = epilogue_.scales.size();
  const int shift = s.input_type(1) == DT_UINT8 ? 128 : 0;
  epilogue_.scales.resize(repeats * channels);
  epilogue_.biases.resize(repeats * channels);
  for (size_t first = 0; first < repeats * channels; first += channels) {
    for (size_t j = 0; j < channels; ++j) {
      epilogue_.scales[first + j] = epilogue_.scales[j];
      epilogue_.biases[first + j] = epilogue_.biases[j];
      zeros_.push_back(epilogue_.weight_zeros[j] - shift);
    }
  }
  has_zeros_ = std::ranges::any_of(zeros_, std::identity());
}

simd::LayerOutput ByteColumns::Output(const KernelContext& c, void* data, size_t stride) const {
  return {
      .element = epilogue_.output_type == DT_FLOAT ? simd::Element::kFloat : simd::Element::kInt8,
      .data = data,
      .stride = stride,
      .residual =
          epilogue_.residual_type == DT_INVALID ? nullptr : c.input(ByteEpilogue::kResidual),
      .activation = epilogue_.activation};
}

simd::Requantization ByteColumns::requantization() const {
  return {.a = {input_is_signed_, epilogue_.input_zero},
          .scales = epilogue_.scales.data(),
          .biases = epilogue_.biases.data(),
          .addition = epilogue_.addition,
          .column_zeros = has_zeros_ ? zeros_.data() : nullptr};
}

}  // namespace runnel::internal
