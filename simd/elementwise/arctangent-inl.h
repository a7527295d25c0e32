// The angle of a point, from Highway's inverse tangent.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_ARCTANGENT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ARCTANGENT_INL_H_
#undef RUNNEL_SIMD_ARCTANGENT_INL_H_
#else
#define RUNNEL_SIMD_ARCTANGENT_INL_H_
#endif

#include <numbers>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "runnel/simd/elementwise/array_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// atan2(y, x), or NaN unless both are finite and x is not zero.
template <typename V>
HWY_INLINE V AngleOf(V y, V x) {
  const V infinity = Constant<V>(kInfinity);
  const V slope = hn::Abs(y / x);
  const auto ordinary = hn::And(slope < infinity, hn::Abs(x) < infinity);
  const V acute = hn::Atan(hn::DFromV<V>(), slope);
  const V angle = hn::IfThenElse(x < Constant<V>(0), Constant<V>(std::numbers::pi) - acute, acute);
  return OnlyWhere(ordinary, hn::CopySignToAbs(angle, y));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ARCTANGENT_INL_H_
