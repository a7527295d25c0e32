// The kernel of every layer in 8 bits but the depthwise ones: a convolution as a matrix product.
#pragma once

#include <memory>
#include <vector>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/quantized/byte_convolver.h"
#include "runnel/ops/quantized/byte_epilogue.h"

namespace runnel::internal {

// The weights of a layer, by default its input 1, as int8. Those without a sign lose 128.
class SignedWeights {
 public:
  explicit SignedWeights(const KernelSetup& s);
  SignedWeights(const void* data, int64_t count, bool is_signed);
  const int8_t* data() const { return shifted_.empty() ? stored_ : shifted_.data(); }

 private:
  const int8_t* stored_;
  CountedVector<int8_t> shifted_;
};

// How the filter of a product comes from the layer's weights. It has the output channels `repeats`
// times side by side, each time under other taps.
struct FilterLayout {
  size_t repeats = 1;
  // For each tap of the filter and each repeat, the tap of the weights, or -1 for zeros. Empty if
  // the filter is the weights.
  std::vector<int64_t> taps;
  bool transposed = false;  // Whether a tap of the weights is [outputs, inputs].
};

class ByteProduct {
 public:
  ByteProduct(KernelSetup& s, const simd::ConvolutionShape& shape, const FilterLayout& layout);

  // Convolves input 0. The result is dense.
  void operator()(const KernelContext& c, void* result) const;

 private:
  ByteFilter Pack(const KernelSetup& s, const FilterLayout& layout) const;
  CountedVector<int8_t> Rearrange(const int8_t* weights, const FilterLayout& layout) const;

  ByteConvolver convolver_;
  ByteColumns columns_;
  char padding_;
  std::shared_ptr<const ByteFilter> filter_;
};

// The product for a convolution. If its output channels would leave lanes idle, a row of the
// product makes several neighbouring pixels, under a wider filter.
ByteProduct ConvolutionProduct(KernelSetup& s, simd::ConvolutionShape shape, bool transposed);

}  // namespace runnel::internal
