// Checking and dealing out the elements of an int16, int32 or int64 tensor. A deadline can stop all
// of these.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/reduction/indexed_rows.h"

namespace runnel::internal {

struct IndexList {
  int64_t operator[](int64_t i) const { return IntegerView(data, type)[i]; }

  // The position after the run of equal indices that starts at `first`.
  int64_t EndOfRun(int64_t first) const {
    return type == DT_INT32   ? EndOfRun<int32_t>(first)
           : type == DT_INT64 ? EndOfRun<int64_t>(first)
                              : EndOfRun<int16_t>(first);
  }
  template <typename T>
  int64_t EndOfRun(int64_t first) const {
    const T* values = static_cast<const T*>(data);
    int64_t end = first + 1;
    while (end < count && values[end] == values[first]) NoteStep(end++);
    return end;
  }

  // The lowest number of the type if there are none.
  int64_t Largest() const;
  // The largest at even positions and at odd ones, where a negative index is above all others.
  std::array<int64_t, 2> LargestOfPairs() const;
  // These give the position of the first index that is not in [0, limit), or that is negative or
  // below the one before it. They give `count` if there is none.
  int64_t FirstOutside(int64_t limit) const;
  int64_t FirstUnsorted() const;

  // Calls `visit` with pairs of a position and the index there, in order and a few hundred at a
  // time, for the indices that are in `own`. So a thread can pick the updates of its own rows
  // without a branch that is hard to predict. With a `step`, the list has one index in so many
  // elements. Each pair takes `visit` about so many nanoseconds.
  static constexpr int64_t kMaxPairs = 512;
  void ForEachIn(simd::IndexRange own, double nanoseconds_each,
                 absl::FunctionRef<void(simd::RowPairs)> visit, int64_t step = 1) const;

  const void* data;
  DataType type;
  int64_t count;
};

// The time to read an index in ForEachIn.
inline constexpr double kPickNanoseconds = 0.5;

// How many threads should share rows of `row_bytes`, if each must read all the indices.
inline int64_t PartsForRows(int threads, int64_t rows, int64_t row_bytes) {
  // Moving so many bytes takes as long as reading an index.
  constexpr int64_t kBytesPerIndex = 16;
  return std::max<int64_t>(1, std::min<int64_t>({threads, rows, row_bytes / kBytesPerIndex}));
}

// The rows of the parts [begin, end), of so many.
inline simd::IndexRange RowsOfParts(int64_t rows, int64_t begin, int64_t end, int64_t parts) {
  const simd::IndexRange all{0, static_cast<size_t>(rows)};
  return {all.Part(begin, parts).begin, all.Part(end - 1, parts).end};
}

}  // namespace runnel::internal
