#pragma once

#include <span>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// Makes a convolution a matrix product without copying its windows. Row i of the left-hand side is
// the window of output pixel i, whose runs are pixels of the image, or zeros in the padding. The
// right-hand side is the group's columns of the filter.
class WindowRows final : public RowSource {
 public:
  // How to pack the filter. It does not depend on the size of the image.
  static DepthBlocks Depth(const TileFamily& tiles, const ConvolutionShape& shape);

  // `shape` must outlive this. If the padding is not to be zeros, `padding` holds its one byte
  // DepthBlocks::kMaxBytes times.
  WindowRows(const TileFamily& tiles, const ConvolutionShape& shape, const void* image,
             size_t group, const char* padding = nullptr)
      : tiles_(tiles),
        shape_(shape),
        padding_(padding),
        image_(Advance(tiles.operand, image, group * shape.group_inputs())) {}

  void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
              void* scratch) const override;

 private:
  const TileFamily& tiles_;
  const ConvolutionShape& shape_;
  const char* padding_;
  const void* image_;
};

// Computes only the listed output pixels of a convolution with one group, packing the filter as it
// goes. If `scale` is not null, it multiplies each output channel. `staging` has room for them all.
void ConvolvePixels(const ConvolutionShape& shape, const void* image, const void* filter,
                    const void* scale, std::span<const size_t> pixels, void* staging,
                    const LayerOutput& output);

}  // namespace runnel::internal::simd
