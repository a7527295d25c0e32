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
  static DepthBlocks Depth(const ConvolutionShape& shape);

  // `shape` must outlive this.
  WindowRows(const ConvolutionShape& shape, const float* image, size_t group)
      : shape_(shape), image_(image + group * shape.group_inputs()) {}

  void Locate(IndexRange rows, const DepthBlock& block, const float** runs,
              float* scratch) const override;

 private:
  const ConvolutionShape& shape_;
  const float* image_;
};

// Computes only the listed output pixels of a convolution with one group, packing the filter as it
// goes. If `scale` is not null, it multiplies each output channel. `staging` has room for them all.
void ConvolvePixels(const ConvolutionShape& shape, const float* image, const float* filter,
                    const float* scale, std::span<const size_t> pixels, float* staging,
                    const LayerOutput& output);

}  // namespace runnel::internal::simd
