// The inner loop of pooling: folding the taps of a window, for a run of channels at once.
#pragma once

#include <cstddef>
#include <limits>

namespace runnel::internal::simd {

// For each pixel p and each i below `length`, output[p * length + i] is the fold of
//
//   input[p * step + i + a * strides[0] + b * strides[1] + c * strides[2]]
//
// over all a, b and c below the three `taps`. The output may not overlap the input.
struct PoolRun {
  size_t count_taps() const { return taps[0] * taps[1] * taps[2]; }

  size_t taps[3] = {1, 1, 1};
  size_t strides[3] = {};
  size_t length = 0;
  size_t pixels = 1;
  size_t step = 0;
  size_t divisor = 1;                                       // Of an average.
  double floor = -std::numeric_limits<double>::infinity();  // No maximum of floats is less.
};

// For float, double, int64_t, and the integers of up to 32 bits but uint32_t. It passes over NaN.
template <typename T>
void MaxPool(const PoolRun& run, const T* input, T* output);
// For float and double.
template <typename T>
void AveragePool(const PoolRun& run, const T* input, T* output);

}  // namespace runnel::internal::simd
