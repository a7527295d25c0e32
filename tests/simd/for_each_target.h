#ifndef RUNNEL_TESTS_SIMD_FOR_EACH_TARGET_H_
#define RUNNEL_TESTS_SIMD_FOR_EACH_TARGET_H_

#include <cstdint>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace runnel::internal::simd {

// Calls `body` once for each SIMD target that the library has and this CPU can run, with dispatch
// pinned to that target. Whatever caches a dispatched function must be made inside `body`.
template <typename Body>
void ForEachTarget(const Body& body) {
  const int64_t supported = hwy::SupportedTargets() | HWY_BASELINE_SCALAR;
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_NEON, HWY_BASELINE_SCALAR}) {
    if ((supported & target) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace runnel::internal::simd

#endif  // RUNNEL_TESTS_SIMD_FOR_EACH_TARGET_H_
