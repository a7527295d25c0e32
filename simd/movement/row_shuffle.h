// Gathering from a row of floats by a fixed pattern, without gather instructions, which are no
// quicker than single loads. Each step loads two vectors and permutes them, and so gives as many
// results as depend on those floats alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runnel/simd/cpu/aligned_array.h"

namespace runnel::internal::simd {

// An element, or a pixel, and its weight in a sum.
struct Tap {
  int32_t index;
  float weight;
};

// It is made for the SIMD target of the moment. Immutable, and safe to run from many threads. No
// call touches memory outside the row and the results, which must not overlap.
class RowShuffle {
 public:
  static constexpr int32_t kAbsent = -1;          // The index of a tap that a result lacks.
  static constexpr size_t kShortestRow = 2 * 16;  // Two of the widest vectors.

  // `taps` holds `taps_each` for one result after another, of which the first is not absent. There
  // is no plan if the row is too short, if the taps of one result lie too far apart, or if it would
  // take more than `max_steps`.
  static std::optional<RowShuffle> Plan(std::span<const Tap> taps, size_t taps_each,
                                        size_t row_length, size_t max_steps = SIZE_MAX);

  // Copies the bits of each result's first tap.
  void Pick(const float* row, float* results) const;
  // a + (b - a) * weight, for two taps a and b with the weight of the second.
  void Blend(const float* row, float* results) const;
  // The weighted sum of the taps, in order, times `factor`.
  void Filter(const float* row, float factor, float* results) const;

  struct Step {
    uint32_t source;
    uint32_t result;
  };
  struct Program {
    std::span<const Step> steps;
    // For each step and tap, a vector of lane numbers and one of weights.
    const float* tables;
    size_t taps_each;
    size_t results;
  };

 private:
  Program program() const { return {steps_, tables_.data<float>(), taps_each_, results_}; }

  std::vector<Step> steps_;
  AlignedArray tables_;
  size_t taps_each_ = 0;
  size_t results_ = 0;
};

}  // namespace runnel::internal::simd
