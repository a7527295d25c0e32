// Runs too short to fill vectors are transposed, a block at a time, so that a lane holds a run.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/movement/transpose.h"

namespace runnel::internal::simd {

inline constexpr size_t kMaxShortRunBytes = 512;
inline constexpr size_t kMaxShortRuns = 512;

// The runs [first, first + count) as the columns of a matrix, whose rows are `stride` elements
// apart. For runs of up to 128 bytes, the stride is a multiple of 64.
struct RunBlock {
  void* columns;
  size_t first;
  size_t count;
  size_t stride;
};

// Calls visit(RunBlock) for `runs` dense runs of `length` elements, each of `bytes`.
template <typename Visit>
void ForEachRunBlock(const void* input, size_t runs, size_t length, size_t bytes, Visit visit) {
  // A quarter of a first-level cache of 32 KB.
  alignas(64) char columns[16 * kMaxShortRunBytes];
  const size_t run_bytes = length * bytes;
  const size_t fitting = std::min(kMaxShortRuns, sizeof(columns) / run_bytes);
  const size_t stride = fitting >= 64 ? fitting / 64 * 64 : fitting / 16 * 16;
  for (size_t first = 0; first < runs; first += stride) {
    const size_t count = std::min(stride, runs - first);
    TransposeMatrix(bytes, count, length, static_cast<const char*>(input) + first * run_bytes,
                    length, columns, stride);
    visit(RunBlock{columns, first, count, stride});
  }
}

}  // namespace runnel::internal::simd
