// The largest value under each window along a row, and where it lies.
#pragma once

#include <cstdint>
#include <span>

namespace runnel::internal::simd {

// The taps of one window that fall inside the image, along one axis. Offsets count elements. A
// tap's label is the sum of its labels along both axes, and is whatever the caller wants to know.
struct TapSpan {
  int64_t input;   // Of the first tap.
  int64_t weight;  // The same in the weights.
  int32_t count;
  int32_t label;
  int32_t fallback;  // The label where no tap is above the floor.
};

// From one tap to the next.
struct TapStep {
  int64_t input;
  int64_t weight;
  int32_t label;
};

struct MaximaRow {
  TapSpan rows;
  std::span<const TapSpan> columns;  // One for each window.
  TapStep down;
  TapStep across;
  int64_t length;  // A window gives so many results, from consecutive elements.
  int64_t pitch;   // Between the results of two windows.
  // A maximum begins as `floor`, or else as its first tap, which must exist. Only a larger tap
  // replaces it, so the first of equal ones wins.
  bool has_floor;
  double floor;
};

// Each tap is an element of `input` plus one of `weights`. Any array but the first may be null.
void FindMaxima(const MaximaRow& row, const float* input, const float* weights, float* maxima,
                int32_t* labels);

}  // namespace runnel::internal::simd
