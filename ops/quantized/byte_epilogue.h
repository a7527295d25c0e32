// The attrs of a layer in 8 bits, which are those of simd::Requantization. Its inputs are codes,
// weights, and perhaps a residual with the output's shape. Its output is codes or floats.
#pragma once

#include <vector>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/gemm/layer_output.h"
#include "runnel/simd/quantized/requantization.h"

namespace runnel::internal {

struct ByteEpilogue {
  static constexpr int kResidual = 2;

  // Adds all the inputs, the output, and the attrs below.
  static void Declare(OpBuilder& op);

  ByteEpilogue() = default;
  explicit ByteEpilogue(const AttrMap& attrs);

  void WriteTo(AttrMap& attrs) const;
  // Sets the output's shape, and checks the attrs and the residual against it. Each result is the
  // sum of `depth` products.
  absl::Status Check(ShapeContext& c, const PartialShape& output, int64_t depth) const;

  int32_t input_zero = 0;
  std::vector<int64_t> weight_zeros;  // These three have an element for each output channel.
  std::vector<float> scales;
  std::vector<float> biases;
  simd::Activation activation;
  DataType output_type = DT_FLOAT;
  DataType residual_type = DT_INVALID;  // If there is none.
  simd::ByteAddition addition;
};

// A ByteEpilogue as the kernels read it, with the channels `repeats` times side by side. Weights of
// uint8 are taken as int8, less 128.
class ByteColumns {
 public:
  ByteColumns(const KernelSetup& s, size_t repeats);

  // It points into this object, and has no column sums.
  simd::Requantization requantization() const;
  // The results at `data`, as rows that are `stride` apart.
  simd::LayerOutput Output(const KernelContext& c, void* data, size_t stride) const;
  const simd::Activation& activation() const { return epilogue_.activation; }
  // The int8 weight that adds nothing to a column.
  int8_t zero(size_t column) const { return static_cast<int8_t>(zeros_[column]); }

 private:
  ByteEpilogue epilogue_;
  bool input_is_signed_;
  std::vector<int32_t> zeros_;
  bool has_zeros_;
};

}  // namespace runnel::internal
