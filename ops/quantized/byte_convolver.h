// A convolution or a matrix product of bytes, on the tiles and the threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/quantized/byte_tiles.h"
#include "runnel/simd/quantized/padded_windows.h"

namespace runnel::internal {

struct ByteFilter {
  simd::PackedMatrices packed;
  std::vector<int32_t> column_sums;
};

class ByteConvolver {
 public:
  // No size is 0. Only a pointwise shape of one group may have a transposed image, which is then
  // [channels, pixels].
  explicit ByteConvolver(const simd::ConvolutionShape& shape, bool image_is_transposed = false);

  const simd::ConvolutionShape& shape() const { return shape_; }
  size_t depth() const { return depth_.depth(); }

  // The weights are [depth, output channels], or the other way round if `transposed`.
  ByteFilter Pack(const int8_t* weights, bool transposed) const;
  // What that gives, for the weight cache: its size, and all that it depends on but the weights.
  size_t bytes_per_group() const;
  std::string FilterKey(bool transposed) const;

  // Convolves input 0, padded with the given byte. It supplies the requantization's column sums.
  void Run(const KernelContext& c, const ByteFilter& filter, char padding,
           simd::Requantization requantization, const simd::LayerOutput& output) const;

 private:
  const simd::TileFamily* tiles_;
  simd::ConvolutionShape shape_;
  bool image_is_transposed_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  std::optional<simd::PaddedWindows> small_image_;
};

}  // namespace runnel::internal
