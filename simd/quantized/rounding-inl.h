// Rounding vectors of floats or doubles to whole numbers, by TensorFlow's formulas.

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

// Unlike the instruction, it never gives -0.
template <typename V>
HWY_INLINE V RoundHalfToEven(V x) {
  const V half = hn::Set(hn::DFromV<V>(), 0.5);
  const V up = hn::Floor(hn::Add(x, half));
  const V half_of_even = hn::Floor(hn::Add(hn::Mul(x, half), half));
  return hn::IfThenElse(hn::Eq(hn::Sub(up, x), half), hn::Add(half_of_even, half_of_even), up);
}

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
