// The inner loops of the gradients of pooling.
#pragma once

#include "runnel/simd/convolution/pool.h"

namespace runnel::internal::simd {

// Each adds gradient[p * length + i] to `result` at the places from which pooling reads that
// output. This one adds it at the first of the largest.
void AddMaxPoolGradient(const PoolRun& run, const float* input, const float* gradient,
                        float* result);
// The same, but it writes every place under the windows, which must not overlap. `result` may be
// `input`.
void WriteMaxPoolGradient(const PoolRun& run, const float* input, const float* gradient,
                          float* result);
// This one adds it, over the divisor, at all of them.
void AddAveragePoolGradient(const PoolRun& run, const float* gradient, float* result);

// Windows may have this many taps, since they are counted in floats.
inline constexpr size_t kMaxPoolGradientTaps = 1 << 24;

}  // namespace runnel::internal::simd
