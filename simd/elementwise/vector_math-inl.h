// Exponentials, logarithms and the functions made from them, on vectors of floats or doubles. Each
// is right for infinities, NaN, signed zeros and subnormals, and a lane's result depends on that
// lane alone. The error bounds, in units in the last place (ULP), hold in both types and on every
// target; tests/simd/elementwise/vector_math_test.cc checks them.
//
// `V` is Floats or Doubles, or a Bundle of either, which gives the same bits sooner.
//
// The polynomials are minimax fits of the relative error, with coefficients from the constant
// term upwards.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_VECTOR_MATH_INL_H_
#undef RUNNEL_SIMD_VECTOR_MATH_INL_H_
#else
#define RUNNEL_SIMD_VECTOR_MATH_INL_H_
#endif

#include <cstdint>
#include <limits>
#include <numbers>

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// NaN if either operand is; a lane with every bit set is a NaN.
template <typename V>
HWY_INLINE V Maximum(V a, V b) {
  return hn::Or(AtLeast(a, b), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(b)));
}
template <typename V>
HWY_INLINE V Minimum(V a, V b) {
  return hn::Or(AtMost(a, b), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(b)));
}

template <typename V, typename... Higher>
HWY_INLINE auto Polynomial([[maybe_unused]] V x, double constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return Constant<V>(constant);
  } else {
    return MulAdd(Polynomial(x, higher...), x, Constant<V>(constant));
  }
}

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

// The constants of a V's type of lane.
template <typename V>
struct Format {
  using Limits = std::numeric_limits<LaneOf<V>>;
  static constexpr bool kFloat = kHoldsFloats<V>;

  static constexpr int kBias = Limits::max_exponent - 1;
  // From here up, all numbers are integers.
  static constexpr double kWhole = kFloat ? 0x1p23 : 0x1p52;
  // Adding this rounds a small number to an integer, and leaves that integer in the low bits.
  static constexpr double kRounder = 1.5 * kWhole;
  // The high part has so few bits that its product with any exponent is exact.
  static constexpr double kLn2High = kFloat ? 0.693359375 : 0x1.62e42fefa3p-1;
  static constexpr double kLn2Low = kFloat ? -2.12194440e-4 : 0x1.3de6af278ece6p-42;
  // The exponentials of these round to zero and to infinity.
  static constexpr double kExpUnderflow = kFloat ? -104 : -746;
  static constexpr double kExpOverflow = kFloat ? 89 : 710;
  // The exponential of this is lost beside 1.
  static constexpr double kExpNegligible = kFloat ? -20 : -40;
};

#if HWY_TARGET == HWY_AVX3
// To 14 bits, also for subnormal numbers.
HWY_INLINE Floats RoughReciprocalRoot(Floats x) { return hn::ApproximateReciprocalSqrt(x); }
HWY_INLINE Doubles RoughReciprocalRoot(Doubles x) { return Doubles{_mm512_rsqrt14_pd(x.raw)}; }
#endif

// 1 / sqrt(x), for a single vector. 1.5 ULP.
template <typename V>
HWY_INLINE V ReciprocalRoot(V x) {
#if HWY_TARGET == HWY_AVX3
  // A few multiplications take less than half as long as a root and a quotient.
  const V y = RoughReciprocalRoot(x);
  const V root = x * y;
  const V e = hn::NegMulAdd(hn::MulSub(x, y, root), y, hn::NegMulAdd(root, y, Constant<V>(1)));
  // The series of (1 - e)^(-1/2) - 1. At 0 and at infinity e is NaN, and y is right as it is.
  const V higher =
      kHoldsFloats<V> ? Polynomial(e, 0.5, 0.375) : Polynomial(e, 0.5, 0.375, 0.3125, 0.2734375);
  return hn::IfThenElse(hn::IsNaN(e), y, hn::MulAdd(y * e, higher, y));
#else
  return Constant<V>(1) / hn::Sqrt(x);
#endif
}

template <typename V>
HWY_INLINE V MinusAbs(V x) {
  return x | Constant<V>(-0.0);
}

// x = n ln 2 + remainder, where n is an integer and |remainder| <= ln 2 / 2.
template <typename V>
struct Log2Split {
  decltype(ToBits(V())) exponent;  // The low bits hold n + bias.
  V remainder;
};

template <typename V>
HWY_INLINE Log2Split<V> SplitByLn2(V x, int bias) {
  const auto rounder = Constant<V>(Format<V>::kRounder + bias);
  const V rounded = MulAdd(x, Constant<V>(std::numbers::log2e), rounder);
  const V n = rounded - rounder;
  const V most = NegMulAdd(n, Constant<V>(Format<V>::kLn2High), x);
  return {ToBits(rounded), NegMulAdd(n, Constant<V>(Format<V>::kLn2Low), most)};
}

// scale * (e^r - 1 - r) / r^2, for |r| <= ln 2 / 2 and a `scale` that is a power of two.
template <typename V>
HWY_INLINE V ExpCurvature(V r, double scale = 1) {
  if constexpr (kHoldsFloats<V>) {
    return Polynomial(r, scale * 0.49999997f, scale * 0.166665435f, scale * 0.0416672006f,
                      scale * 0.00836653821f, scale * 0.00138825178f);
  } else {
    return Polynomial(r, scale * 0.5000000000000006, scale * 0.16666666666666602,
                      scale * 0.04166666666657548, scale * 0.008333333333382107,
                      scale * 0.0013888888931874036, scale * 0.00019841269735392533,
                      scale * 2.4801504973694507e-05, scale * 2.7557392690786506e-06,
                      scale * 2.762613892801043e-07, scale * 2.5058530799497755e-08);
  }
}

// scale * e^r, for the same arguments.
template <typename V>
HWY_INLINE V ExpOfRemainder(V r, double scale) {
  if constexpr (kHoldsFloats<V>) {
    return Polynomial(r, scale, scale * 0.999999702f, scale * 0.499991477f, scale * 0.166676372f,
                      scale * 0.0418980978f, scale * 0.00829028338f);
  } else {
    return MulAdd(MulAdd(ExpCurvature(r, scale), r, Constant<V>(scale)), r, Constant<V>(scale));
  }
}

// e^r - 1.
template <typename V>
HWY_INLINE V Expm1OfRemainder(V r) {
  return MulAdd(ExpCurvature(r), r * r, r);
}

// x * 2^n, where `exponent` holds n plus twice the bias. 2^n may be out of range while the result
// is not, so it is applied in two halves.
template <typename V, typename Exponent>
HWY_INLINE V TimesPowerOfTwo(V x, Exponent exponent) {
  const auto half = ToExponent(Halve(exponent));
  return x * FromBits(half) * FromBits(ToExponent(exponent) - half);
}

// 3 ULP.
template <typename V>
HWY_INLINE V Exp(V x) {
  using F = Format<V>;
  const V within = AtMost(AtLeast(x, Constant<V>(F::kExpUnderflow)), Constant<V>(F::kExpOverflow));
  const auto [exponent, r] = SplitByLn2(within, 2 * F::kBias);
  return TimesPowerOfTwo(ExpOfRemainder(r, 1), exponent);
}

// The same as Exp for x <= 0 and for NaN, in fewer instructions.
template <typename V>
HWY_INLINE V ExpOfNonPositive(V x) {
  using F = Format<V>;
  // 2^(n + shift) is a normal number even where the result is subnormal.
  const auto [exponent, r] =
      SplitByLn2(AtLeast(x, Constant<V>(F::kExpUnderflow)), F::kBias + (F::kFloat ? 32 : 64));
  return ExpOfRemainder(r, F::kFloat ? 0x1p-32 : 0x1p-64) * FromBits(ToExponent(exponent));
}

// e^x - 1 for x <= 0 and for NaN, though either zero gives +0. 2 ULP.
template <typename V>
HWY_INLINE V Expm1OfNonPositive(V x) {
  using F = Format<V>;
  const auto [exponent, r] = SplitByLn2(AtLeast(x, Constant<V>(F::kExpNegligible)), F::kBias);
  const V scale = FromBits(ToExponent(exponent));
  return MulAdd(Expm1OfRemainder(r), scale, scale - Constant<V>(1));
}

// 3 ULP.
template <typename V>
HWY_INLINE V Expm1(V x) {
  using F = Format<V>;
  const V within = AtMost(AtLeast(x, Constant<V>(F::kExpNegligible)), Constant<V>(F::kExpOverflow));
  // Half of 2^n is in range even for the largest results.
  const auto [exponent, r] = SplitByLn2(within, F::kBias - 1);
  const V half_scale = FromBits(ToExponent(exponent));
  const V half = MulAdd(Expm1OfRemainder(r), half_scale, half_scale - Constant<V>(0.5));
  return IfThenElse(Abs(x) < Constant<V>(0.25 / F::kWhole), x, half + half);
}

// x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
template <typename V>
struct Binade {
  V n;
  V f;
};

// For a positive, finite x.
template <typename V>
HWY_INLINE Binade<V> SplitIntoBinade(V x) {
  using F = Format<V>;
  constexpr uint64_t kRootHalf = F::kFloat ? 0x3F3504F3 : 0x3FE6A09E667F3BCD;
  constexpr auto kFraction = static_cast<uint64_t>(F::kWhole) - 1;
  constexpr uint64_t kOne = F::kBias * (kFraction + 1);
  const auto whole = Constant<V>(F::kWhole);

  const auto subnormal = x < Constant<V>(F::Limits::min());
  const auto shifted =
      ToBits(IfThenElse(subnormal, x * whole, x)) + ConstantBits<V>(kOne - kRootHalf);
  const V bias = IfThenElse(subnormal, Constant<V>(F::kWhole + F::kBias + F::Limits::digits - 1),
                            Constant<V>(F::kWhole + F::kBias));
  return {FromBits(FromExponent(shifted) | ToBits(whole)) - bias,
          FromBits((shifted & ConstantBits<V>(kFraction)) + ConstantBits<V>(kRootHalf)) -
              Constant<V>(1)};
}

// The same as Log for a positive, finite x.
template <typename V>
HWY_INLINE V LogOfOrdinary(V x) {
  const auto [n, f] = SplitIntoBinade(x);
  V small_terms = n * Constant<V>(Format<V>::kLn2Low);
  if constexpr (kHoldsFloats<V>) {
    const V higher = Polynomial(f, -0.499999911f, 0.333339512f, -0.250017554f, 0.199620694f,
                                -0.165704951f, 0.149179995f, -0.143076405f, 0.0873491988f);
    small_terms = MulAdd(higher, f * f, small_terms);
  } else {
    // log(1 + f) = 2 atanh(s) = f - s (f - z higher), which needs a third of the terms.
    const V s = f / (f + Constant<V>(2));
    const V z = s * s;
    const V higher = Polynomial(z, 0.6666666666666734, 0.3999999999941429, 0.28571428742505983,
                                0.2222219855850971, 0.18183565182256278, 0.15314027009755524,
                                0.14796196225031372);
    small_terms = NegMulAdd(s, NegMulAdd(z, higher, f), small_terms);
  }
  return MulAdd(n, Constant<V>(Format<V>::kLn2High), small_terms + f);
}

// 2 ULP.
template <typename V>
HWY_INLINE V Log(V x) {
  const auto zero = Constant<V>(0);
  const V outside = IfThenElse(Eq(x, zero), Constant<V>(-kInfinity), Constant<V>(kNotANumber));
  return IfThenElse(x > zero, IfThenElse(x < Constant<V>(kInfinity), LogOfOrdinary(x), x), outside);
}

// 3 ULP.
template <typename V>
HWY_INLINE V Log1p(V x) {
  // The quotient puts back what rounding the sum lost. It is NaN where the logarithm is infinite.
  const V sum = x + Constant<V>(1);
  const V lost = (x - (sum - Constant<V>(1))) / sum;
  return CopySign(Log(sum) + IfThenZeroElse(IsNaN(lost), lost), x);
}

// 3 ULP, and never beyond 1.
template <typename V>
HWY_INLINE V Tanh(V x) {
  const V negative = MinusAbs(x);
  const V e = Expm1OfNonPositive(negative + negative);
  return CopySign(e / (e + Constant<V>(2)), x);
}

// 4 ULP, and never outside [0, 1].
template <typename V>
HWY_INLINE V Sigmoid(V x) {
  const V e = ExpOfNonPositive(MinusAbs(x));
  return IfThenElse(x < Constant<V>(0), e, Constant<V>(1)) / (e + Constant<V>(1));
}

// log(1 + e^x). 4 ULP.
template <typename V>
HWY_INLINE V Softplus(V x) {
  const V e = ExpOfNonPositive(MinusAbs(x));
  if constexpr (kHoldsFloats<V>) {
    const V log1p_over_e =
        Polynomial(e, 1.f, -0.499996483f, 0.33321324f, -0.248571634f, 0.191536516f, -0.137537956f,
                   0.0792044476f, -0.0300657395f, 0.00536481105f);
    return MulAdd(log1p_over_e, e, AtLeast(x, Constant<V>(0)));
  } else {
    return Log1p(e) + AtLeast(x, Constant<V>(0));
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_VECTOR_MATH_INL_H_
