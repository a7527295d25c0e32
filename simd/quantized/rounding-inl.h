// The rounding of floats and doubles that Highway lacks.

#if defined(RUNNEL_SIMD_ROUNDING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ROUNDING_INL_H_
#undef RUNNEL_SIMD_ROUNDING_INL_H_
#else
#define RUNNEL_SIMD_ROUNDING_INL_H_
#endif

#include <limits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// As std::round.
template <typename V>
HWY_INLINE V RoundHalfAway(V x) {
  using T = hn::TFromV<V>;
  constexpr T kBelowHalf = T{0.5} - std::numeric_limits<T>::epsilon() / 4;
  return hn::Trunc(hn::Add(x, hn::CopySignToAbs(hn::Set(hn::DFromV<V>(), kBelowHalf), x)));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ROUNDING_INL_H_
