// The arithmetic of the less common optimisers. What optimizer.h says of its rules holds here too.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// In brackets, the arrays that each rule updates.
enum class VariantRule {
  kAdadelta,         // [weights, mean square, mean square of steps]
  kAdaMax,           // [weights, mean, decaying largest size]
  kAmsgrad,          // [weights, mean, mean square, largest mean square]
  kSignAgreement,    // [weights, mean]
  kProximal,         // [weights]
  kProximalAdagrad,  // [weights, sum of squares]
  kDualAveraging,    // [weights, sum, sum of squares]
  kFtrl,             // [weights, sum of squares, linear term]
};

template <typename T>
struct VariantSettings {
  VariantRule rule;
  T rate = 0;      // For FTRL, the factor of the gradient in the linear term.
  T momentum = 0;  // The decay of the mean.
  T decay = 0;     // Of the mean square, or of the largest size.
  T epsilon = 0;
  T l1 = 0;
  T l2 = 0;
  // The factors of the step where the gradient's sign is that of its mean, where it is the other,
  // and where either is 0.
  T agreeing = 0;
  T opposed = 0;
  T neutral = 0;
  // FTRL's curvature is the sum of squares to this power, times `curvature`.
  T power = 0;
  T curvature = 0;
  T shrinkage = 0;  // The share of the weights that FTRL adds to the gradient.
};

void ApplyUpdate(const VariantSettings<float>& settings, const float* gradient, size_t count,
                 float* const* arrays);
void ApplyUpdate(const VariantSettings<double>& settings, const double* gradient, size_t count,
                 double* const* arrays);

}  // namespace runnel::internal::simd
