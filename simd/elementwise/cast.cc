// Lets g++ compute both sides of a choice between floats, as a vector loop must.
#ifndef __clang__
#pragma GCC optimize("no-trapping-math")
#endif

#include "runnel/simd/elementwise/cast.h"

#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/cast.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/plain_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// The first number above To's range. Being a power of two, it is exact in any float.
template <typename To>
constexpr double kTooHigh = 2.0 * (uint64_t{1} << (std::numeric_limits<To>::digits - 1));

template <typename To>
struct Convert {
  template <typename From>
  static HWY_INLINE To Of(From x) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      using Limits = std::numeric_limits<To>;
      constexpr auto kAbove = static_cast<From>(kTooHigh<To>);
      const From number = x == x ? x : 0;  // NOLINT(misc-redundant-expression): not for NaN.
      const From at_least = number > Limits::min() ? number : Limits::min();
      if constexpr (Limits::digits < std::numeric_limits<From>::digits) {
        return static_cast<To>(at_least < kAbove - 1 ? at_least : kAbove - 1);
      } else {
        return at_least < kAbove ? static_cast<To>(at_least) : Limits::max();
      }
    } else {
      return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number.
    }
  }
};

struct IsNonZero {
  template <typename T>
  static HWY_INLINE bool Of(T x) {
    return x != 0;
  }
};

template <typename To, typename From>
Loop CastLoopOf() {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    // The bits of the result do not depend on its sign, nor on the source's unless it is extended.
    using Source = std::conditional_t<(sizeof(To) > sizeof(From)), From, hwy::MakeUnsigned<From>>;
    return PlainLoop<Convert<hwy::MakeUnsigned<To>>, hwy::MakeUnsigned<To>, Source>;
  } else {
    return PlainLoop<Convert<To>, To, From>;
  }
}

Loop CastLoop(Lane from, Lane to) {
  return ForRealLane(from, [to]<typename From>() {
    return ForRealLane(to, []<typename To>() { return CastLoopOf<To, From>(); });
  });
}

Loop BoolLoop(Lane from) {
  return ForRealLane(from, []<typename T>() -> Loop {
    using Bits = std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;
    return PlainLoop<IsNonZero, uint8_t, Bits>;
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(CastLoop);
HWY_EXPORT(BoolLoop);

Loop FindCast(Lane from, Lane to) { return HWY_DYNAMIC_DISPATCH(CastLoop)(from, to); }
Loop FindCastToBool(Lane from) { return HWY_DYNAMIC_DISPATCH(BoolLoop)(from); }

}  // namespace runnel::internal::simd
#endif
