// The choice among SIMD targets.
#pragma once

#include <cstdint>

namespace runnel::internal::simd {

// Highway's bit for each target that the library has and this CPU can run.
int64_t AvailableTargets();

// Makes later calls dispatch to the best of `targets`, which must be available. For tests.
void RestrictTargets(int64_t targets);

}  // namespace runnel::internal::simd
