// A step is eight long chains of instructions, which run sooner if they are interleaved.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "runnel/simd/elementwise/interpreter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/double_interpreter.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/interpreter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

const Interpreter& ForDouble() { return interpreter::Routines<double, Lane::kDouble>::Get(); }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ForDouble);

const Interpreter& DoubleInterpreter() { return HWY_DYNAMIC_DISPATCH(ForDouble)(); }

}  // namespace runnel::internal::simd
#endif
