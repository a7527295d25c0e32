// The kernel of every layer in 8 bits but the depthwise ones: a convolution as a matrix product.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/quantized/byte_epilogue.h"
#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/quantized/byte_tiles.h"
#include "runnel/simd/quantized/padded_windows.h"

namespace runnel::internal {

// The weights of a layer, which are input 1, as int8.
class SignedWeights {
 public:
  explicit SignedWeights(const KernelSetup& s);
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
  struct Filter {
    simd::PackedMatrices packed;
    std::vector<int32_t> column_sums;
  };

  Filter Pack(const KernelSetup& s, const FilterLayout& layout) const;
  CountedVector<int8_t> Rearrange(const int8_t* weights, const FilterLayout& layout) const;

  const simd::TileFamily* tiles_;
  simd::ConvolutionShape shape_;
  ByteColumns columns_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  std::string padding_;  // Empty if the image is the matrix.
  std::optional<simd::PaddedWindows> small_image_;
  std::shared_ptr<const Filter> filter_;
};

// The product for a convolution. If its output channels would leave lanes idle, a row of the
// product makes several neighbouring pixels, under a wider filter.
ByteProduct ConvolutionProduct(KernelSetup& s, simd::ConvolutionShape shape, bool transposed);

}  // namespace runnel::internal
