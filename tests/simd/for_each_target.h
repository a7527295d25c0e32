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

// The same, first with the CPU's extensions for dot products and then without them.
template <typename Body>
void ForEachForm(const Body& body) {
  ForEachTarget(body);
  if (AvailableExtensions() == 0) return;
  SCOPED_TRACE("without extensions");
  RestrictExtensions(0);
  ForEachTarget(body);
  RestrictExtensions(AvailableExtensions());
}

}  // namespace runnel::internal::simd
