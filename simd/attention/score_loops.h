// The vector loops of attention, on floats or doubles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/gemm/element.h"

namespace runnel::internal::simd {

// No value lies outside it. It may take in zero where none is, and is unbounded if one is NaN.
struct ValueRange {
  double low;
  double high;
};

// A softmax that is fed some keys at a time. Each array is aligned, and has rows of `width`, a
// whole number of vectors, with a lane for each query.
struct RunningSoftmax {
  size_t width;
  void* maxima;   // One row: of the scores so far. It begins at the lowest finite number.
  void* sums;     // One row: of e^(score - maximum).
  void* results;  // The sums of values times those weights.
};

struct ScoreLoops {
  // Those of the best target.
  static const ScoreLoops& For(Element element);

  // Turns the scores of `keys` rows into weights, under the new maxima. It brings the sums, and
  // the first `result_rows` of the results, under those too.
  void (*weigh)(void* scores, size_t keys, const RunningSoftmax& softmax, size_t result_rows);
  // Divides the results by the sums.
  void (*normalize)(const RunningSoftmax& softmax, size_t result_rows);

  void (*scale)(const void* from, double factor, void* to, size_t count);
  // These two work on whole vectors, even past `count`. The second changes the scores whose flags
  // are zero.
  void (*add)(const void* terms, double sign, void* scores, size_t count);
  void (*fill)(const uint8_t* flags, double fill, bool replaces, void* scores, size_t count);

  using Range = ValueRange (*)(const void* matrix, size_t rows, size_t columns, size_t stride);
  Range range;
  Range range_of_bytes;
};

}  // namespace runnel::internal::simd
