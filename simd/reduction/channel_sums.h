// The inner loops of batch normalisation in training, and of its gradient.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// `rows` runs of `length` floats that begin `stride` apart. Either each column is a channel, or the
// whole block is one. An array of values for the channels begins with that of the first.
struct ChannelBlock {
  size_t rows;
  size_t length;
  size_t stride;
  bool is_one_channel;
};

// For each channel, adds the sum of `a` to `sums`, and that of a * (x - mean) to `products`. A null
// `a` stands for x - mean. Groups of up to eight terms are added in float, and those in double.
void AddChannelSums(const ChannelBlock& block, const float* a, const float* x, const float* mean,
                    double* sums, double* products);

// The gradient for x is (gradient - shift - (x - mean) * slope) * factor.
struct StandardizationSlopes {
  const float* mean;
  const float* shift;
  const float* slope;
  const float* factor;
};
// `result` may be `gradient` or `x`.
void StandardizationGradient(const ChannelBlock& block, const float* gradient, const float* x,
                             const StandardizationSlopes& by, float* result);

}  // namespace runnel::internal::simd
