// In a small image most windows touch the padding, and finding them takes longer than multiplying
// bytes. So the image is copied with its padding, and each run then lies at an offset that is
// known.
#pragma once

#include <cstdint>
#include <vector>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

class PaddedWindows {
 public:
  // Whether the shape is planar, has one group, and is small enough.
  static bool Suits(const ConvolutionShape& shape);

  // `depth` is that of WindowRows.
  PaddedWindows(const ConvolutionShape& shape, const DepthBlocks& depth);

  // The same rows as WindowRows gives.
  class Rows final : public RowSource {
   public:
    // Copies the image to `room`, which has padded_bytes().
    Rows(const PaddedWindows& windows, const void* image, char padding, void* room);
    void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
                void* scratch) const override;

   private:
    const PaddedWindows& windows_;
    char* padded_;
  };

  size_t padded_bytes() const { return shape_.batch * lines_ * line_bytes_; }

 private:
  ConvolutionShape shape_;
  size_t lines_;
  size_t line_bytes_;
  std::vector<size_t> row_offsets_;
  std::vector<size_t> tap_offsets_;
};

}  // namespace runnel::internal::simd
