#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

enum class Comparison : uint8_t { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

// A run of floats, or one float that stands for a whole run.
struct RunOrScalar {
  const float* data;
  bool is_scalar = false;
};

// output[i] = a[i] compared with b[i]. With a NaN, only kNotEqual holds.
void Compare(Comparison comparison, RunOrScalar a, RunOrScalar b, bool* output, size_t count);

// output[i] = condition[i] ? a[i] : b[i]. `output` may be `a` or `b`.
void Select(const bool* condition, RunOrScalar a, RunOrScalar b, float* output, size_t count);

}  // namespace runnel::internal::simd
