#include "runnel/simd/elementwise/compare.h"

#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/compare.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/plain_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename T>
struct Parts {
  T re;
  T im;
};

template <Comparison kComparison>
struct Compare {
  // Both parts are compared, so that there is no branch.
  template <typename T>
  static HWY_INLINE bool Of(Parts<T> a, Parts<T> b) {
    return ((a.re == b.re) + (a.im == b.im) == 2) == (kComparison == Comparison::kEqual);
  }
  template <typename T>
  static HWY_INLINE bool Of(T a, T b) {
    if constexpr (kComparison == Comparison::kEqual) return a == b;
    if constexpr (kComparison == Comparison::kNotEqual) return a != b;
    if constexpr (kComparison == Comparison::kLess) return a < b;
    if constexpr (kComparison == Comparison::kLessEqual) return a <= b;
  }
};

template <FloatClass kClass>
struct IsOfClass {
  template <typename T>
  static HWY_INLINE bool Of(T x) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    if constexpr (kClass == FloatClass::kFinite) return std::abs(x) < kInfinity;
    if constexpr (kClass == FloatClass::kInfinite) return std::abs(x) == kInfinity;
    if constexpr (kClass == FloatClass::kNan) return std::isnan(x);
  }
};

using TwoWords = Parts<uint64_t>;

struct Select {
  // Without a branch, which the compiler would keep, and the processor mispredict.
  template <typename T>
  static HWY_INLINE T Of(uint8_t condition, T a, T b) {
    return static_cast<T>(b ^ ((a ^ b) & (T() - T{condition != 0})));
  }
  static HWY_INLINE TwoWords Of(uint8_t condition, TwoWords a, TwoWords b) {
    return {Of(condition, a.re, b.re), Of(condition, a.im, b.im)};
  }
};

template <typename Z>
Loop ComplexComparisonLoop(Comparison comparison) {
  using enum Comparison;
  if (comparison == kEqual) return PlainLoop<Compare<kEqual>, uint8_t, Z, Z>;
  return comparison == kNotEqual ? PlainLoop<Compare<kNotEqual>, uint8_t, Z, Z> : nullptr;
}

Loop ComparisonLoop(Comparison comparison, Lane lane) {
  using enum Comparison;
  if (lane == Lane::kComplex64) return ComplexComparisonLoop<Parts<float>>(comparison);
  if (lane == Lane::kComplex128) return ComplexComparisonLoop<Parts<double>>(comparison);
  return ForRealLane(lane, [&]<typename T>() -> Loop {
    if (comparison == kLess) return PlainLoop<Compare<kLess>, uint8_t, T, T>;
    if (comparison == kLessEqual) return PlainLoop<Compare<kLessEqual>, uint8_t, T, T>;
    using Bits = std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;
    if (comparison == kEqual) return PlainLoop<Compare<kEqual>, uint8_t, Bits, Bits>;
    return PlainLoop<Compare<kNotEqual>, uint8_t, Bits, Bits>;
  });
}

template <typename T>
Loop ClassLoopOf(FloatClass float_class) {
  using enum FloatClass;
  if (float_class == kFinite) return PlainLoop<IsOfClass<kFinite>, uint8_t, T>;
  if (float_class == kInfinite) return PlainLoop<IsOfClass<kInfinite>, uint8_t, T>;
  return PlainLoop<IsOfClass<kNan>, uint8_t, T>;
}

Loop ClassLoop(FloatClass float_class, Lane lane) {
  return lane == Lane::kFloat ? ClassLoopOf<float>(float_class) : ClassLoopOf<double>(float_class);
}

Loop SelectionLoop(size_t element_bytes) {
  if (element_bytes == 1) return PlainLoop<Select, uint8_t, uint8_t, uint8_t, uint8_t>;
  if (element_bytes == 2) return PlainLoop<Select, uint16_t, uint8_t, uint16_t, uint16_t>;
  if (element_bytes == 4) return PlainLoop<Select, uint32_t, uint8_t, uint32_t, uint32_t>;
  if (element_bytes == 8) return PlainLoop<Select, uint64_t, uint8_t, uint64_t, uint64_t>;
  if (element_bytes == 16) return PlainLoop<Select, TwoWords, uint8_t, TwoWords, TwoWords>;
  return nullptr;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ComparisonLoop);
HWY_EXPORT(ClassLoop);
HWY_EXPORT(SelectionLoop);

Loop FindComparison(Comparison comparison, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ComparisonLoop)(comparison, lane);
}
Loop FindClassTest(FloatClass float_class, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ClassLoop)(float_class, lane);
}
Loop FindSelection(size_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(SelectionLoop)(element_bytes);
}

}  // namespace runnel::internal::simd
#endif
