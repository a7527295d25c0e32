// The inner loops of the gradients of pooling, for float and double.
#pragma once

#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal::simd {

// Where a window's maximum occurs twice, the first counts. A NaN counts only in the first tap.
enum class PoolGradient {
  kAddAverage,  // Adds gradient[p * length + i], over the divisor, to every tap of `result`.
  kAddMax,      // Adds it to the tap at which `input` has its maximum.
  kWriteMax,    // Writes it there, and zeros to the other taps. `result` may be `input`.
  kPickMax,     // Sets result[p * length + i] to the tap of `gradient` at that maximum.
};

// The pointers are those of the run's first window and first output. kAddMax leaves alone the taps
// whose `b` is not in `lines`, so that threads can share an image whose windows overlap.
template <typename T>
void RunPoolGradient(PoolGradient kind, const PoolRun& run, IndexRange lines, const T* input,
                     const T* gradient, T* result);

}  // namespace runnel::internal::simd
