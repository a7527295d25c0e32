#pragma once

#include <cstdint>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "runnel/simd/cpu/targets.h"

namespace runnel::internal::simd {

// Calls `body` once for each SIMD target that the library has and this CPU can run, with dispatch
// pinned to that target. Whatever caches a dispatched function must be made inside `body`.
template <typename Body>
void ForEachTarget(const Body& body) {
  for (int64_t rest = AvailableTargets(); rest != 0; rest &= rest - 1) {
    const int64_t target = rest & -rest;
    SCOPED_TRACE(hwy::TargetName(target));
    RestrictTargets(target);
    body();
  }
  RestrictTargets(AvailableTargets());
}

}  // namespace runnel::internal::simd
