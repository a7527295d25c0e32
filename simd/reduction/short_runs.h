// Runs too short to fill vectors are transposed, a block at a time, so that a lane holds a run.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/movement/transpose.h"

namespace runnel::internal::simd {

// A block of them takes a quarter of a first-level cache of 32 KB.
inline constexpr size_t kMaxShortRunBytes = 128;
inline constexpr size_t kMaxShortRuns = 512;

// The runs [first, first + count) as the columns of a matrix, whose rows are `stride` elements
// apart. The stride is a multiple of every vector's lanes.
struct RunBlock {
  void* columns;
  size_t first;
  size_t count;
  size_t stride;
};

// Calls visit(RunBlock) for `runs` dense runs of `length` elements, each of `bytes`.
template <typename Visit>
void ForEachRunBlock(const void* input, size_t runs, size_t length, size_t bytes, Visit visit) {
  constexpr size_t kLeastRuns = 64;
  alignas(64) char columns[kLeastRuns * kMaxShortRunBytes];
  const size_t run_bytes = length * bytes;
  const size_t stride = std::min(kMaxShortRuns, kMaxShortRunBytes / run_bytes * kLeastRuns);
  for (size_t first = 0; first < runs; first += stride) {
    const size_t count = std::min(stride, runs - first);
    TransposeMatrix(bytes, count, length, static_cast<const char*>(input) + first * run_bytes,
                    length, columns, stride);
    visit(RunBlock{columns, first, count, stride});
  }
}

}  // namespace runnel::internal::simd
