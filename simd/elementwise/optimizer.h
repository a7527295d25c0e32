#pragma once

#include <cstddef>

// The arithmetic of optimisers, in place. Each operation rounds its own result, so an element's
// bits depend neither on the SIMD target nor on where in a run it lies.

namespace runnel::internal::simd {

// In brackets, the arrays that each rule updates.
enum class UpdateRule {
  kGradientDescent,  // [weights]
  kMomentum,         // [weights, sum of gradients]
  kKerasMomentum,    // [weights, sum of steps]
  kAdagrad,          // [weights, sum of squares]
  kRmsProp,          // [weights, mean square, sum of steps]
  kCenteredRmsProp,  // [weights, mean, mean square, sum of steps]
  kAdam,             // [weights, mean, mean square]
};

template <typename T>
struct UpdateSettings {
  UpdateRule rule;
  T rate = 0;
  T momentum = 0;  // Adam's beta1.
  T decay = 0;     // Of the mean square: RMSProp's rho, and Adam's beta2.
  T epsilon = 0;
  bool nesterov = false;
  bool accumulates = true;  // Whether Adagrad adds to its sum.
};

// No two arrays may overlap. A running sum or mean that decays into the subnormals becomes 0.
void ApplyUpdate(const UpdateSettings<float>& settings, const float* gradient, size_t count,
                 float* const* arrays);
void ApplyUpdate(const UpdateSettings<double>& settings, const double* gradient, size_t count,
                 double* const* arrays);

}  // namespace runnel::internal::simd
