// How much one box overlaps many.
#pragma once

#include <algorithm>
#include <cstddef>

namespace runnel::internal::simd {

struct Box {
  // Any two opposite corners, as (y, x, y, x).
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])),
        area((bottom - top) * (right - left)) {}

  float top, left, bottom, right, area;
};

// As many boxes as the widest vector has lanes. Those that are not set have no area.
struct BoxGroup {
  static constexpr size_t kSize = 16;

  void Set(size_t i, const Box& box) {
    top[i] = box.top;
    left[i] = box.left;
    bottom[i] = box.bottom;
    right[i] = box.right;
    area[i] = box.area;
  }

  float top[kSize] = {}, left[kSize] = {}, bottom[kSize] = {}, right[kSize] = {}, area[kSize] = {};
};

// An overlap is the intersection over the union, or 0 where either box has no area.

// Gives BoxGroup::kSize of them.
void MeasureOverlaps(const Box& box, const BoxGroup& group, float* overlaps);
// It looks at the last group first.
bool AnyOverlapExceeds(const Box& box, const BoxGroup* groups, size_t count, float threshold);

}  // namespace runnel::internal::simd
