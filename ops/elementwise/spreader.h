// Writing out the elements that a broadcast input stands for.
#pragma once

#include <cstdint>

#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

// For plain elements of 1, 2, 4 or 8 bytes.
class Spreader {
 public:
  // Whole vectors are stored, so this many bytes after the last element may be overwritten.
  static constexpr size_t kSlack = 64;

  // `input` broadcasts to `output`, and has more than one element but fewer than `output`.
  Spreader(const TensorShape& input, const TensorShape& output, int element_bytes);

  // Writes the elements that `input` gives to the results [begin, begin + count).
  void Spread(const void* input, int64_t begin, int64_t count, void* to) const;

  // The number of results after which the input's elements come round again.
  int64_t period() const { return period_; }

  // Writes `count` copies of one element.
  static void Fill(const void* element, int element_bytes, int64_t count, void* to);

 private:
  // Writes the elements [first, first + count) of a plane whose rows have `length` elements.
  using PlaneWriter = void (*)(const char* from, int64_t length, int64_t first, int64_t count,
                               char* to);

  // Innermost first. Neighbours are merged, so the input has every second dimension. The first two
  // make a plane.
  Dims sizes_;
  Dims strides_;  // In bytes; 0 where the input lacks the dimension.
  int64_t period_ = 1;
  int element_bytes_;
  PlaneWriter write_plane_;
};

}  // namespace runnel::internal
