// The weights with which classes are drawn, from their logits.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// Weights are summed in groups of so many, so that a draw need only add up one group's one by one.
inline constexpr size_t kClassGroup = 64;

// Minus infinity if none is finite.
double LargestFinite(const float* logits, size_t count);
double LargestFinite(const double* logits, size_t count);

// Writes exp(logit - largest) for each class, to 13 digits, or 0 if its logit is not finite; and
// the sum of each group. `weights` must reach to a multiple of kClassGroup.
void ClassWeights(const float* logits, size_t count, double largest, double* weights, double* sums);
void ClassWeights(const double* logits, size_t count, double largest, double* weights,
                  double* sums);

}  // namespace runnel::internal::simd
