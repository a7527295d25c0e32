// Finding the largest and the smallest elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal::simd {

// These give the position of the first extreme, passing over NaN. It is 0 if no element lies beyond
// the fold's identity. There is at least one element, and the positions must fit their type.
struct ArgExtremeLoops {
  static constexpr size_t kMaxWidth = 512;

  // In each of `rows` dense runs of `length` elements.
  void (*runs)(const void* input, size_t rows, size_t length, int32_t* positions);
  // In each of up to kMaxWidth columns, whose rows are `stride` elements apart.
  void (*columns)(const void* input, size_t rows, size_t width, size_t stride, int32_t* positions);
};

// For kMax or kMin.
ArgExtremeLoops ArgExtremeLoopsFor(Fold fold, Lane type);

// Lists the positions of those of `count` elements that are above *bar, or at least as large if
// `or_equal`, and returns their number. NaN passes every bar, and all pass a bar that is NaN.
using BarLoop = size_t (*)(const void* input, size_t count, const void* bar, bool or_equal,
                           int32_t* positions);
BarLoop BarLoopFor(Lane type);

}  // namespace runnel::internal::simd
