#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/gemm.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal::simd {

// Winograd's algorithm for 3 x 3 filters. The output is cut into square tiles of `side` 2 or 4
// pixels. The patch of the image under a tile, and the filter, are each transformed to
// (side + 2)^2 points; each point is one matrix product over the channels; and the products are
// transformed back. That takes 2.25 or 4 times fewer multiplications.
//
// The transforms mix the whole patch, so every pixel of a tile gets the rounding errors of the
// patch's largest values. A tile is therefore *uneven*, and must be computed directly, if its patch
// is not finite or has over kMaxSpread times the Euclidean norm of one of its pixels' windows.
class Winograd {
 public:
  // An even patch has twice a window's norm. In photographs and their features few pass 32.
  static constexpr float kMaxSpread = 32;

  // Whether the algorithm applies: 3 x 3, no strides, dilations or groups, and enough channels to
  // fill a vector.
  static bool Suits(const ConvolutionShape& shape);
  // Whether the scaled filter is finite, and so small that no even tile can overflow.
  static bool SuitsFilter(const ConvolutionShape& shape, const float* filter, const float* scale);

  Winograd(const ConvolutionShape& shape, size_t side) : shape_(shape), side_(side) {}

  const ConvolutionShape& shape() const { return shape_; }
  size_t side() const { return side_; }
  size_t points() const { return (side_ + 2) * (side_ + 2); }
  size_t tiles_across() const { return CeilDiv(shape_.width.output, side_); }
  size_t tiles_down() const { return CeilDiv(shape_.height.output, side_); }
  size_t tiles() const { return shape_.batch * tiles_down() * tiles_across(); }

  // Where a tile lies in the output.
  struct Tile {
    size_t image, y, x, rows, columns;
    size_t first_pixel;
  };
  Tile tile(size_t index) const {
    const size_t height = shape_.height.output, width = shape_.width.output;
    const size_t image = index / tiles_across() / tiles_down();
    const size_t y = index / tiles_across() % tiles_down() * side_;
    const size_t x = index % tiles_across() * side_;
    return {image,
            y,
            x,
            std::min(side_, height - y),
            std::min(side_, width - x),
            (image * height + y) * width + x};
  }

  // The right-hand side for each point. If `scale` is not null, it multiplies each output channel.
  PackedMatrices TransformFilter(const float* filter, const float* scale) const;

  // Writes the left-hand sides: channel c of point p of the i-th of `tiles` goes to
  // points[p * point_stride + i * input_channels + c]. uneven[i] says whether that tile is uneven.
  void TransformInput(const float* image, IndexRange tiles, float* points, size_t point_stride,
                      bool* uneven) const;

  // Reads the products, laid out in the same way, and writes the pixels of `tiles`. The residual
  // of `output` must lie elsewhere than its data.
  void TransformOutput(const float* points, size_t point_stride, IndexRange tiles,
                       const LayerOutput& output) const;

  // Writes the pixels of the uneven ones among `tiles` again, each from its window alone. `staging`
  // has room for all the output of `tiles`.
  void RedoUneven(const float* image, const float* filter, const float* scale, IndexRange tiles,
                  const bool* uneven, float* staging, const LayerOutput& output) const;

 private:
  ConvolutionShape shape_;
  size_t side_;
};

}  // namespace runnel::internal::simd
