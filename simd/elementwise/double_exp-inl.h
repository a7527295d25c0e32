// The exponential of vectors of doubles. It is right for infinities, NaN and subnormal results, and
// a lane's result depends on that lane alone. The error is at most 1 unit in the last place (ULP),
// or 1.5 on a target without fused multiply-adds.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_DOUBLE_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_DOUBLE_EXP_INL_H_
#undef RUNNEL_SIMD_DOUBLE_EXP_INL_H_
#else
#define RUNNEL_SIMD_DOUBLE_EXP_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

using Doubles = hn::Vec<hn::ScalableTag<double>>;

namespace double_exp {

HWY_INLINE Doubles Constant(double value) { return hn::Set(hn::ScalableTag<double>(), value); }

// Adding this rounds a small double to an integer, and leaves that integer in the low bits.
inline constexpr double kRounder = 0x1.8p52;
// The exponentials of these round to zero and to infinity.
inline constexpr double kUnderflow = -746;
inline constexpr double kOverflow = 710;

// x * 2^n, rounded once, for an x near 1 and an integer n of at most 2,000 in size.
HWY_INLINE Doubles Scale(Doubles x, Doubles n) {
#if HWY_TARGET == HWY_AVX3
  return Doubles{_mm512_scalef_pd(x.raw, n.raw)};
#else
  // 2^n may be out of range while the result is not, so it is applied in two halves.
  const hn::ScalableTag<double> d;
  const auto biased = hn::BitCast(hn::ScalableTag<uint64_t>(), n + Constant(kRounder + 2046));
  const auto half = hn::ShiftLeft<52>(hn::ShiftRight<1>(biased));
  return x * hn::BitCast(d, half) * hn::BitCast(d, hn::ShiftLeft<52>(biased) - half);
#endif
}
HWY_INLINE Bundle<Doubles> Scale(Bundle<Doubles> x, Bundle<Doubles> n) {
  return {Scale(x.v0, n.v0), Scale(x.v1, n.v1), Scale(x.v2, n.v2), Scale(x.v3, n.v3)};
}

// The coefficients go from the constant term upwards.
template <typename V, typename... Higher>
HWY_INLINE auto Horner([[maybe_unused]] V x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Constant(constant);
  } else {
    return MulAdd(Horner(x, higher...), x, Constant(constant));
  }
}

// For x of at most kOverflow, and for NaN.
template <typename V>
HWY_INLINE V BelowOverflow(V x) {
  x = IfThenElse(x < Constant(kUnderflow), Constant(kUnderflow), x);
  // x = n ln 2 + r. The high part of ln 2 has so few bits that its product with n is exact.
  const V n = MulAdd(x, Constant(0x1.71547652b82fep0), Constant(kRounder)) - Constant(kRounder);
  const V r =
      NegMulAdd(n, Constant(0x1.a39ef35793c76p-33), NegMulAdd(n, Constant(0x1.62e42feep-1), x));
  // A Chebyshev fit of e^r for |r| <= ln 2 / 2.
  return Scale(Horner(r, 1.0, 1.0, 0.5000000000000001, 0.16666666666666669, 0.04166666666662404,
                      0.008333333333330055, 0.0013888888917258759, 0.00019841269863088255,
                      2.4801521225986432e-05, 2.7557268406190795e-06, 2.7620121717381933e-07,
                      2.5100411082014903e-08),
               n);
}

template <typename V>
HWY_INLINE V Anywhere(V x) {
  return BelowOverflow(IfThenElse(x > Constant(kOverflow), Constant(kOverflow), x));
}

}  // namespace double_exp

// A bundle gives the same bits sooner.
HWY_INLINE Doubles Exp(Doubles x) { return double_exp::Anywhere(x); }
HWY_INLINE Bundle<Doubles> Exp(Bundle<Doubles> x) { return double_exp::Anywhere(x); }

// The same as Exp for x <= 0 and for NaN, with one test fewer.
HWY_INLINE Doubles ExpOfNonPositive(Doubles x) { return double_exp::BelowOverflow(x); }
HWY_INLINE Bundle<Doubles> ExpOfNonPositive(Bundle<Doubles> x) {
  return double_exp::BelowOverflow(x);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_DOUBLE_EXP_INL_H_
