// The choice among SIMD targets.
#pragma once

#include <cstdint>

namespace runnel::internal::simd {

// Highway's bit for each target that the library has and this CPU can run.
int64_t AvailableTargets();

// Makes later calls dispatch to the best of `targets`, which must be available. For tests.
void RestrictTargets(int64_t targets);

// Instructions for narrow dot products, which no target includes. Each serves within one target.
enum Extension : uint32_t {
  kAvx512Vnni = 1,
  kAvxVnni = 2,  // The same for AVX2.
  kAvx512Bf16 = 4,
  kNeonDot = 8,
  kNeonBf16 = 16,
};

// The bits of those that this CPU can run.
uint32_t AvailableExtensions();

// Whether kernels that are chosen now should use the extension.
bool Uses(Extension extension);

// Makes later choices use no extensions but these. For tests.
void RestrictExtensions(uint32_t extensions);

}  // namespace runnel::internal::simd
