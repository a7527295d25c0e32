#include "runnel/simd/elementwise/cast.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/cast.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"
#include "runnel/simd/elementwise/plain_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename To>
struct Convert {
  template <typename From>
  static HWY_INLINE To Of(From x) {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number.
  }
};

// From a float to an integer.
template <typename To, typename From>
struct Truncate {
  using Limits = std::numeric_limits<To>;
  static constexpr size_t kGroup = 64;
  // The first number above To's range. Being a power of two, it is exact.
  static constexpr From kTooHigh = From{2} * (uint64_t{1} << (Limits::digits - 1));
  static constexpr From kHighest = kTooHigh - kTooHigh * std::numeric_limits<From>::epsilon() / 2;

  static HWY_INLINE To Of(From x, From within) {
    if (Limits::digits < std::numeric_limits<From>::digits) return static_cast<To>(within);
    return static_cast<To>(within) | (x >= kTooHigh ? Limits::max() : To());
  }

  // g++ makes a tangle of masks out of a plain loop that limits its numbers.
  static HWY_INLINE void Group(const From* x, To* output) {
    namespace hn = math::hn;
    constexpr hn::ScalableTag<From> d;
    From within[kGroup];
#pragma GCC unroll 4
    for (size_t i = 0; i < kGroup; i += hn::MaxLanes(d)) {
      const auto any = hn::LoadU(d, x + i);
      const auto at_least = math::AtLeast(any, hn::Set(d, Limits::min()));
      const auto limited = math::AtMost(at_least, hn::Set(d, kHighest));
      hn::StoreU(hn::IfThenElseZero(hn::Eq(any, any), limited), d, within + i);
    }
    MapElements(Truncate(), output, kGroup, x, within);
  }

  static void Run(const void* const* inputs, void* output, size_t count) {
    const auto* x = static_cast<const From*>(inputs[0]);
    auto* results = static_cast<To*>(output);
    for (; count >= kGroup; count -= kGroup, x += kGroup, results += kGroup) Group(x, results);
    for (size_t i = 0; i < count; ++i) {
      results[i] = Of(x[i], std::isnan(x[i]) ? 0 : std::clamp<From>(x[i], Limits::min(), kHighest));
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
  } else if constexpr (std::is_integral_v<To>) {
    return Truncate<To, From>::Run;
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
