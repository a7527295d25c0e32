#include "runnel/simd/elementwise/interpreter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/integer_interpreter.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/interpreter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

const Interpreter& ForInt32() { return interpreter::Routines<int32_t, Lane::kInt32>::Get(); }
const Interpreter& ForInt64() { return interpreter::Routines<int64_t, Lane::kInt64>::Get(); }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ForInt32);
HWY_EXPORT(ForInt64);

const Interpreter& Int32Interpreter() { return HWY_DYNAMIC_DISPATCH(ForInt32)(); }
const Interpreter& Int64Interpreter() { return HWY_DYNAMIC_DISPATCH(ForInt64)(); }

}  // namespace runnel::internal::simd
#endif
