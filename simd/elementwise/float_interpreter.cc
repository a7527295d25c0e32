// A step is eight long chains of instructions, which run sooner if they are interleaved.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "runnel/simd/elementwise/interpreter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/float_interpreter.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/interpreter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

const Interpreter& ForFloat() { return interpreter::Routines<float, Lane::kFloat>::Get(); }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ForFloat);

const Interpreter& FloatInterpreter() { return HWY_DYNAMIC_DISPATCH(ForFloat)(); }

}  // namespace runnel::internal::simd
#endif
