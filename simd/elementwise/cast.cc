#include "runnel/simd/elementwise/cast.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/cast.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/plain_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The first number above To's range. Being a power of two, it is exact in any float.
template <typename To>
constexpr double kTooHigh = 2.0 * (uint64_t{1} << (std::numeric_limits<To>::digits - 1));

template <typename To>
struct Convert {
  template <typename From>
  static HWY_INLINE To Of(From x) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      using Limits = std::numeric_limits<To>;
      if (x >= static_cast<From>(kTooHigh<To>)) return Limits::max();
      return std::isnan(x) ? To() : static_cast<To>(std::max<From>(x, Limits::min()));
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

// Highway's portable conversions are wrong at the ends of an integer's range.
constexpr bool kTruncatesVectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

// Convert<To>::Of for a vector of floats, whose branches no compiler vectorises.
template <typename ToTag, typename V>
HWY_INLINE hn::Vec<ToTag> Truncated(ToTag to, V any) {
  using From = hn::TFromV<V>;
  using To = hn::TFromD<ToTag>;
  using Limits = std::numeric_limits<To>;
  const hn::DFromV<V> d;
  const V x = hn::IfThenZeroElse(hn::IsNaN(any), any);
  if constexpr (sizeof(To) < sizeof(int32_t)) {
    const V within = hn::Min(hn::Max(x, hn::Set(d, Limits::min())), hn::Set(d, Limits::max()));
    return hn::DemoteTo(to, Truncated(hn::Rebind<int32_t, ToTag>(), within));
  } else if constexpr (sizeof(To) < sizeof(From)) {
    return hn::DemoteTo(to, x);
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return Truncated(to, hn::PromoteTo(hn::Rebind<double, ToTag>(), x));
  } else {
    return hn::ConvertTo(to, x);
  }
}

template <typename To, typename From>
void TruncateLoop(const void* const* inputs, void* output, size_t count) {
  using Widest = std::conditional_t<(sizeof(To) > sizeof(From)), To, From>;
  const hn::Rebind<From, hn::ScalableTag<Widest>> from;
  const hn::Rebind<To, hn::ScalableTag<Widest>> to;
  const auto* const x = static_cast<const From*>(inputs[0]);
  auto* const results = static_cast<To*>(output);
  size_t i = 0;
  for (; count - i >= hn::Lanes(from); i += hn::Lanes(from)) {
    hn::StoreU(Truncated(to, hn::LoadU(from, x + i)), to, results + i);
  }
  for (; i < count; ++i) results[i] = Convert<To>::Of(x[i]);
}

template <typename To, typename From>
Loop CastLoopOf() {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    // The bits of the result do not depend on its sign, nor on the source's unless it is extended.
    using Source = std::conditional_t<(sizeof(To) > sizeof(From)), From, hwy::MakeUnsigned<From>>;
    return PlainLoop<Convert<hwy::MakeUnsigned<To>>, hwy::MakeUnsigned<To>, Source>;
  } else if constexpr (kTruncatesVectors && std::is_integral_v<To> &&
                       (std::is_signed_v<To> || sizeof(To) < 4)) {
    return TruncateLoop<To, From>;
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
