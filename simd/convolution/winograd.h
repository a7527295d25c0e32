#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/gemm.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal::simd {

// Winograd's algorithm, for floats and doubles. The output is cut into tiles. The patch of the
// image under a tile, and the filter, are each transformed to as many points as the patch has
// pixels; each point is one matrix product over the channels; and the products are transformed
// back. For a tile of 4 x 4 and a filter of 3 x 3 that takes 36 multiplications in place of 144.
//
// The width is always transformed, and the height may be. The filter's taps along the other axes
// are *slices*, which act as further input channels. With a dilation, the pixels of a tile lie that
// far apart.
//
// The transforms mix the whole patch, so every pixel of a tile gets the rounding errors of the
// patch's largest values. A tile is therefore *uneven*, and must be computed directly, if its patch
// is not finite or has over kMaxSpread times the Euclidean norm of one of its pixels' windows.
class Winograd {
 public:
  // An even patch has twice a window's norm. In photographs and their features few pass 32.
  static constexpr float kMaxSpread = 32;
  static constexpr size_t kMaxSlices = 9;

  // The size of the tiles, and of their patches. A patch one high leaves the height untransformed.
  struct Form {
    size_t rows, columns, patch_rows, patch_columns;
  };
  static constexpr Form kForms[] = {
      {2, 2, 4, 4}, {4, 4, 6, 6}, {2, 2, 6, 6}, {1, 4, 1, 6}, {1, 4, 1, 8}};

  // The indices of the forms that suit a convolution, from the least rounding to the most. It needs
  // one group, channels that fill a vector, and a filter that is 3 or 5 wide with no stride.
  static std::vector<size_t> FormsFor(Element element, const ConvolutionShape& shape);

  Winograd(Element element, const ConvolutionShape& shape, size_t form);

  // Whether the scaled filter is finite, and so small that no even tile can overflow.
  bool SuitsFilter(const void* filter, const void* scale) const;

  Element element() const { return element_; }
  const ConvolutionShape& shape() const { return shape_; }
  const Form& form() const { return kForms[form_]; }
  size_t points() const { return form().patch_rows * form().patch_columns; }
  size_t slices() const {
    return shape_.planes.filter * (form().patch_rows == 1 ? shape_.height.filter : 1);
  }
  // Of each point's product.
  size_t depth() const { return slices() * shape_.input_channels; }
  size_t tiles() const { return shape_.batch * shape_.planes.output * down_.tiles * across_.tiles; }

  // How tiles cover one axis of the output. Those in one block of `side * step` pixels interleave.
  struct Axis {
    Axis(size_t output, size_t side, size_t dilation);

    size_t output, side, step, tiles;
  };
  // Where a tile lies along such an axis.
  struct Place {
    Place(const Axis& axis, size_t index);
    // Moves to the next tile, or else to the first, in which case it returns false.
    bool Next(const Axis& axis);

    size_t first;
    size_t count;
    size_t phase;  // Among the tiles that interleave.
  };
  struct Tile {
    size_t image, plane;
    Place y, x;
  };
  const Axis& down() const { return down_; }
  const Axis& across() const { return across_; }
  Tile tile(size_t index) const;
  void Next(Tile& tile) const {
    if (tile.x.Next(across_) || tile.y.Next(down_)) return;
    if (++tile.plane < shape_.planes.output) return;
    tile.plane = 0;
    ++tile.image;
  }
  // The index of the output pixel in the given row and column of a tile.
  size_t Pixel(const Tile& tile, size_t row, size_t column) const {
    const size_t plane = tile.image * shape_.planes.output + tile.plane;
    return (plane * down_.output + tile.y.first + row * down_.step) * across_.output +
           tile.x.first + column * across_.step;
  }

  // The right-hand side for each point. If `scale` is not null, it multiplies each output channel.
  PackedMatrices TransformFilter(const void* filter, const void* scale) const;

  // The same for floats, but rounded for tiles on bfloat16.
  PackedMatrices TransformAndRoundFilter(const TileFamily& tiles, const void* filter,
                                         const void* scale) const;

  // Writes the left-hand sides: element c of point p of the i-th of `tiles` goes to
  // points[p * point_stride + i * depth() + c]. uneven[i] says whether that tile is uneven.
  void TransformInput(const void* image, IndexRange tiles, void* points, size_t point_stride,
                      bool* uneven) const;

  // Reads the products, laid out in the same way, and writes the pixels of `tiles`. The residual
  // of `output` must lie elsewhere than its data.
  void TransformOutput(const void* points, size_t point_stride, IndexRange tiles,
                       const LayerOutput& output) const;

  // Writes the pixels of the uneven ones among `tiles` again, each from its window alone. `staging`
  // has room for all the output of `tiles`.
  void RedoUneven(const void* image, const void* filter, const void* scale, IndexRange tiles,
                  const bool* uneven, void* staging, const LayerOutput& output) const;

 private:
  // Copies the matrix of one tap: that of each slice, one after another.
  void GatherTap(const void* filter, size_t tap, void* matrix) const;

  Element element_;
  ConvolutionShape shape_;
  size_t form_;
  Axis down_;
  Axis across_;
};

inline bool Winograd::Place::Next(const Axis& axis) {
  ++first;
  if (++phase == axis.step) {
    phase = 0;
    first += (axis.side - 1) * axis.step;
  }
  const bool goes_on = first < axis.output;
  if (!goes_on) first = phase = 0;
  count = axis.side;
  while (first + (count - 1) * axis.step >= axis.output) --count;
  return goes_on;
}

}  // namespace runnel::internal::simd
