// The gradient of clipping a float to a range, for the float and for the two bounds.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// Each array has an entry for each element of a run.
struct ClipRanges {
  const float* low;
  const float* high;
  const float* passes_all;  // Unless it is 0, the element is not clipped and adds to no sum.
};

// Multiplies `gradient` by 1 where x is within its range, and by 0 elsewhere. Unless they are null,
// it likewise adds to `below` where x is under the range, and to `above` where it is over.
void ClipGradient(const float* gradient, const float* x, const ClipRanges& ranges, size_t count,
                  float* result, double* below, double* above);

}  // namespace runnel::internal::simd
