// Dividing the work of an op that runs along one axis.
#pragma once

#include <algorithm>

#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

// A non-empty tensor seen as [outer, length, inner], in tiles that span the whole length and up to
// kWidth of the inner positions.
class AxisTiles {
 public:
  // Running values for this many positions stay in L1.
  static constexpr int64_t kWidth = 256;

  struct Tile {
    int64_t first;          // The offset of its first element.
    int64_t first_reduced;  // The same in a tensor that lacks the axis.
    int64_t width;
  };

  // A negative `axis` counts from the end.
  AxisTiles(const TensorShape& shape, int64_t axis) {
    const int dimension = static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
    length_ = shape.dim(dimension);
    inner_ = shape.Count(dimension + 1);
    tiles_across_ = (inner_ + kWidth - 1) / kWidth;
    count_ = shape.Count(0, dimension) * tiles_across_;
  }

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  // The distance between neighbours along the axis.
  int64_t stride() const { return inner_; }
  double elements_each() const { return static_cast<double>(length_ * std::min(inner_, kWidth)); }

  Tile operator[](int64_t i) const {
    if (tiles_across_ == 1) return {i * length_ * inner_, i * inner_, inner_};
    const int64_t outer = i / tiles_across_;
    const int64_t column = i % tiles_across_ * kWidth;
    return {outer * length_ * inner_ + column, outer * inner_ + column,
            std::min(kWidth, inner_ - column)};
  }

 private:
  int64_t length_;
  int64_t inner_;
  int64_t tiles_across_;
  int64_t count_;
};

}  // namespace runnel::internal
