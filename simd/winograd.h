#pragma once

#include <cstddef>

#include "runnel/simd/convolution_shape.h"
#include "runnel/simd/gemm.h"
#include "runnel/simd/gemm_packing.h"
#include "runnel/simd/index_range.h"

namespace runnel::internal::simd {

// Winograd's algorithm for 3 x 3 filters. The output is cut into square tiles of `side` 2 or 4
// pixels. The patch of the image under a tile, and the filter, are each transformed to
// (side + 2)^2 points; each point is one matrix product over the channels; and the products are
// transformed back. That takes 2.25 or 4 times fewer multiplications.
class Winograd {
 public:
  // Whether the algorithm applies: 3 x 3, no strides, dilations or groups, and enough channels to
  // fill a vector.
  static bool Suits(const ConvolutionShape& shape);

  Winograd(const ConvolutionShape& shape, size_t side) : shape_(shape), side_(side) {}

  const ConvolutionShape& shape() const { return shape_; }
  size_t side() const { return side_; }
  size_t points() const { return (side_ + 2) * (side_ + 2); }
  size_t tiles_across() const { return CeilDiv(shape_.width.output, side_); }
  size_t tiles_down() const { return CeilDiv(shape_.height.output, side_); }
  size_t tiles() const { return shape_.batch * tiles_down() * tiles_across(); }

  // The right-hand side for each point. If `scale` is not null, it multiplies each output channel.
  PackedMatrices TransformFilter(const float* filter, const float* scale) const;

  // Writes the left-hand sides: channel c of point p of the i-th of `tiles` goes to
  // points[p * point_stride + i * input_channels + c].
  void TransformInput(const float* image, IndexRange tiles, float* points,
                      size_t point_stride) const;

  // Reads the products, laid out in the same way, and writes the pixels of `tiles`. The residual
  // of `output` must lie elsewhere than its data.
  void TransformOutput(const float* points, size_t point_stride, IndexRange tiles,
                       const LayerOutput& output) const;

 private:
  ConvolutionShape shape_;
  size_t side_;
};

}  // namespace runnel::internal::simd
