// Loops over single elements, which the compiler vectorises for the target.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_PLAIN_LOOP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_PLAIN_LOOP_INL_H_
#undef RUNNEL_SIMD_PLAIN_LOOP_INL_H_
#else
#define RUNNEL_SIMD_PLAIN_LOOP_INL_H_
#endif

#include <cstddef>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

// output[i] = function.Of(inputs[i]...)
template <typename Function, typename Result, typename... Inputs>
HWY_INLINE void MapElements(Function function, Result* output, size_t count,
                            const Inputs*... inputs) {
  // At -O2, g++ vectorises a loop only if it has a fixed length and needs no test for overlap.
  constexpr size_t kGroup = 64;
  size_t at = 0;
  for (; count - at >= kGroup; at += kGroup) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (size_t i = 0; i < kGroup; ++i) output[at + i] = function.Of(inputs[at + i]...);
  }
  for (; at < count; ++at) output[at] = function.Of(inputs[at]...);
}

// Loops for one, two and three inputs.
template <typename Function, typename Result, typename A>
void PlainLoop(const void* const* inputs, void* output, size_t count) {
  MapElements(Function(), static_cast<Result*>(output), count, static_cast<const A*>(inputs[0]));
}
template <typename Function, typename Result, typename A, typename B>
void PlainLoop(const void* const* inputs, void* output, size_t count) {
  MapElements(Function(), static_cast<Result*>(output), count, static_cast<const A*>(inputs[0]),
              static_cast<const B*>(inputs[1]));
}
template <typename Function, typename Result, typename A, typename B, typename C>
void PlainLoop(const void* const* inputs, void* output, size_t count) {
  MapElements(Function(), static_cast<Result*>(output), count, static_cast<const A*>(inputs[0]),
              static_cast<const B*>(inputs[1]), static_cast<const C*>(inputs[2]));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_PLAIN_LOOP_INL_H_
