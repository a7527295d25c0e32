// What a fused product or convolution does to its sums before it stores them:
//
//   output = activation(sum * scale + bias + residual)
//
// The scale and the bias have one element for each channel, which is the last axis, and the
// residual has the output's shape. Each is optional. They follow the op's two operands, in that
// order.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/gemm/layer_output.h"

namespace runnel::internal {

class Epilogue {
 public:
  static constexpr int kFirstInput = 2;

  // The attr for the type of weights that a layer of floats widens: see
  // ops/kernel/narrow_weights.h.
  static constexpr absl::string_view kWeightsAttr = "Tweights: {floattype, int8}";

  // Adds the inputs and attrs to a fused op, after its operands, whose type is T.
  static void Declare(OpBuilder& op);
  // The same for an op on bfloat16. The scale and the bias are floats; the input, of type Tinput,
  // the result and the residual may each be float or bfloat16.
  static void DeclareForBfloat16(OpBuilder& op);

  // None at all.
  Epilogue() = default;
  // The same if the attrs are those of a plain op.
  explicit Epilogue(const AttrMap& attrs);

  void WriteTo(AttrMap& attrs) const;
  // These two are for an op that has the activation alone.
  static void DeclareActivation(OpBuilder& op);
  static void WriteActivation(const simd::Activation& activation, AttrMap& attrs);
  absl::Status CheckShapes(const ShapeContext& c, const PartialShape& output) const;

  int scale_input() const { return kFirstInput; }
  int bias_input() const { return scale_input() + has_scale; }
  int residual_input() const { return bias_input() + has_bias; }

  // Whether the weights, which are input 1, can be scaled and packed before the first run.
  bool HasConstantWeights(const KernelSetup& s) const {
    return s.constant(1) != nullptr && (!has_scale || ConstantScale(s) != nullptr);
  }
  const Tensor* ConstantScale(const KernelSetup& s) const {
    return has_scale ? s.constant(scale_input()) : nullptr;
  }

  // Null if there is none.
  const void* Scale(const KernelContext& c) const {
    return has_scale ? c.input(scale_input()) : nullptr;
  }
  // The results at `data`, as rows that are `stride` apart. Applying the scale is left to the
  // caller.
  simd::LayerOutput Output(const KernelContext& c, simd::Element element, void* data,
                           size_t stride) const {
    return {element,
            data,
            stride,
            has_bias ? c.input(bias_input()) : nullptr,
            has_residual ? c.input(residual_input()) : nullptr,
            activation,
            residual_is_bfloat16};
  }
  // Lets the output take the residual's memory, if there is one and it has the output's type.
  void AllowInPlace(KernelSetup& s) const {
    if (has_residual && s.input_type(residual_input()) == s.output_type(0)) {
      s.AllowInPlace(residual_input());
    }
  }

  bool has_scale = false;
  bool has_bias = false;
  bool has_residual = false;
  bool residual_is_bfloat16 = false;
  simd::Activation activation;
};

// The elements of a tensor, or null if there is no tensor.
inline const void* DataOrNull(const Tensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->data();
}

}  // namespace runnel::internal
