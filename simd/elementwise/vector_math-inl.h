// Elementary functions on vectors of floats. Each is right for infinities, NaN, signed zeros and
// subnormals, and a lane's result depends on that lane alone. The error bounds, in units in the
// last place (ULP), hold on every target; tests/simd/elementwise/vector_math_test.cc checks them.
//
// `V` is Floats, or a Bundle<Floats>, which gives the same bits sooner.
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

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// NaN if either operand is; a lane with every bit set is a NaN.
HWY_INLINE Floats Maximum(Floats a, Floats b) {
  return hn::Or(AtLeast(a, b), hn::VecFromMask(hn::ScalableTag<float>(), hn::IsNaN(b)));
}
HWY_INLINE Floats Minimum(Floats a, Floats b) {
  return hn::Or(AtMost(a, b), hn::VecFromMask(hn::ScalableTag<float>(), hn::IsNaN(b)));
}

template <typename V>
HWY_INLINE Floats Polynomial(V, float constant) {
  return Splat(constant);
}
template <typename V, typename... Higher>
HWY_INLINE V Polynomial(V x, float constant, Higher... higher) {
  return MulAdd(Polynomial(x, higher...), x, Splat(constant));
}

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLog2E = 1.44269504f;
// The high part has so few bits that its product with any exponent is exact.
inline constexpr float kLn2High = 0.693359375f;
inline constexpr float kLn2Low = -2.12194440e-4f;
// Adding this rounds a small float to an integer, and leaves that integer in the low bits.
inline constexpr float kRounder = 0x1.8p23f;
// The exponential of this rounds to zero.
inline constexpr float kExpUnderflow = -104.f;

// x = n ln 2 + remainder, where n is an integer and |remainder| <= ln 2 / 2.
template <typename V>
struct Log2Split {
  decltype(ToBits(V())) exponent;  // The low nine bits hold n + bias.
  V remainder;
};

template <typename V>
HWY_INLINE Log2Split<V> SplitByLn2(V x, int bias) {
  const Floats rounder = Splat(kRounder + static_cast<float>(bias));
  const V rounded = MulAdd(x, Splat(kLog2E), rounder);
  const V n = rounded - rounder;
  return {ToBits(rounded), NegMulAdd(n, Splat(kLn2Low), NegMulAdd(n, Splat(kLn2High), x))};
}

// scale * e^r, for |r| <= ln 2 / 2 and a `scale` that is a power of two.
template <typename V>
HWY_INLINE V ExpOfRemainder(V r, float scale) {
  return Polynomial(r, scale, scale * 0.999999702f, scale * 0.499991477f, scale * 0.166676372f,
                    scale * 0.0418980978f, scale * 0.00829028338f);
}

// e^r - 1, for |r| <= ln 2 / 2.
template <typename V>
HWY_INLINE V Expm1OfRemainder(V r) {
  const V higher =
      Polynomial(r, 0.49999997f, 0.166665435f, 0.0416672006f, 0.00836653821f, 0.00138825178f);
  return MulAdd(higher, r * r, r);
}

// 3 ULP.
template <typename V>
HWY_INLINE V Exp(V x) {
  // 2^n may be out of range while the result is not, so it is applied in two halves.
  const auto [exponent, r] = SplitByLn2(AtMost(AtLeast(x, Splat(kExpUnderflow)), Splat(89)), 254);
  const auto half = ToExponent(Halve(exponent));
  return ExpOfRemainder(r, 1) * FromBits(half) * FromBits(ToExponent(exponent) - half);
}

// The same as Exp for x <= 0 and for NaN, in two thirds of the instructions.
template <typename V>
HWY_INLINE V ExpOfNonPositive(V x) {
  // 2^(n + 32) is a normal number even where the result is subnormal.
  const auto [exponent, r] = SplitByLn2(AtLeast(x, Splat(kExpUnderflow)), 127 + 32);
  return ExpOfRemainder(r, 0x1p-32f) * FromBits(ToExponent(exponent));
}

// e^x - 1 for x <= 0 and for NaN, though either zero gives +0. 2 ULP.
template <typename V>
HWY_INLINE V Expm1OfNonPositive(V x) {
  const auto [exponent, r] = SplitByLn2(AtLeast(x, Splat(-20)), 127);
  const V scale = FromBits(ToExponent(exponent));
  return MulAdd(Expm1OfRemainder(r), scale, scale - Splat(1));
}

// 3 ULP.
template <typename V>
HWY_INLINE V Expm1(V x) {
  // Half of 2^n is in range even for the largest results.
  const auto [exponent, r] = SplitByLn2(AtMost(AtLeast(x, Splat(-20)), Splat(89)), 126);
  const V half_scale = FromBits(ToExponent(exponent));
  const V half = MulAdd(Expm1OfRemainder(r), half_scale, half_scale - Splat(0.5f));
  return IfThenElse(Abs(x) < Splat(0x1p-25f), x, half + half);
}

// 2 ULP.
template <typename V>
HWY_INLINE V Log(V x) {
  const auto subnormal = x < Splat(std::numeric_limits<float>::min());
  const V normal = IfThenElse(subnormal, x * Splat(0x1p23f), x);

  // normal = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  constexpr uint32_t kRootHalf = 0x3F3504F3;
  const auto shifted = ToBits(normal) + SplatBits(0x3F800000 - kRootHalf);
  const V f = FromBits((shifted & SplatBits(0x007FFFFF)) + SplatBits(kRootHalf)) - Splat(1);
  const V n = FromBits(FromExponent(shifted) | ToBits(Splat(0x1p23f))) -
              IfThenElse(subnormal, Splat(0x1p23f + 150), Splat(0x1p23f + 127));

  const V higher = Polynomial(f, -0.499999911f, 0.333339512f, -0.250017554f, 0.199620694f,
                              -0.165704951f, 0.149179995f, -0.143076405f, 0.0873491988f);
  const V small_terms = MulAdd(higher, f * f, n * Splat(kLn2Low));
  const V result = MulAdd(n, Splat(kLn2High), small_terms + f);

  const V outside = IfThenElse(Eq(x, Splat(0)), Splat(-kInfinity),
                               Splat(std::numeric_limits<float>::quiet_NaN()));
  return IfThenElse(x > Splat(0), IfThenElse(x < Splat(kInfinity), result, x), outside);
}

// 3 ULP.
template <typename V>
HWY_INLINE V Log1p(V x) {
  // The quotient puts back what rounding the sum lost. It is NaN where the logarithm is infinite.
  const V sum = x + Splat(1);
  const V lost = (x - (sum - Splat(1))) / sum;
  return CopySign(Log(sum) + IfThenZeroElse(IsNaN(lost), lost), x);
}

// 3 ULP, and never beyond 1.
template <typename V>
HWY_INLINE V Tanh(V x) {
  const V negative = x | Splat(-0.f);
  const V e = Expm1OfNonPositive(negative + negative);
  return CopySign(e / (e + Splat(2)), x);
}

// 4 ULP, and never outside [0, 1].
template <typename V>
HWY_INLINE V Sigmoid(V x) {
  const V e = ExpOfNonPositive(x | Splat(-0.f));
  return IfThenElse(x < Splat(0), e, Splat(1)) / (e + Splat(1));
}

// log(1 + e^x). 4 ULP.
template <typename V>
HWY_INLINE V Softplus(V x) {
  const V e = ExpOfNonPositive(x | Splat(-0.f));
  const V log1p_over_e = Polynomial(e, 1.f, -0.499996483f, 0.33321324f, -0.248571634f, 0.191536516f,
                                    -0.137537956f, 0.0792044476f, -0.0300657395f, 0.00536481105f);
  return MulAdd(log1p_over_e, e, AtLeast(x, Splat(0)));
}

// 7 ULP, and never beyond 1.
template <typename V>
HWY_INLINE V Erf(V x) {
  // From here on the result rounds to 1.
  constexpr float kSaturation = 3.92f;
  const V a = Abs(x);
  const V square = a * a;
  const V p = Polynomial(square, 1.12837911f, 0.190406442f, 0.0527487248f, 0.00376561703f,
                         0.00028488299f, 2.05009087e-06f);
  const V q = Polynomial(square, 1.f, 0.50207603f, 0.114109106f, 0.0149692167f, 0.00116253598f,
                         3.80917663e-05f);
  const V magnitude = AtMost(a * p / q, Splat(1));
  return CopySign(IfThenElse(a > Splat(kSaturation), Splat(1), magnitude), x);
}

// erfc underflows beyond this.
inline constexpr float kErfcUnderflow = 10.2f;

// scale * erfc(a) e^(a^2), for 0 <= a <= kErfcUnderflow and a `scale` that is a power of two.
template <typename V>
HWY_INLINE V ScaledErfc(V a, float scale) {
  return Polynomial(a, scale, scale * 1.23645473f, scale * 0.72945261f, scale * 0.228150859f,
                    scale * 0.0325545259f) /
         Polynomial(a, 1.f, 2.36483431f, 2.39787483f, 1.32133329f, 0.40441379f, 0.0577006787f);
}

// 9 ULP.
template <typename V>
HWY_INLINE V Erfc(V x) {
  // The exponential would magnify the error of a rounded square, but `high` has an exact one.
  const V a = AtMost(Abs(x), Splat(kErfcUnderflow));
  const V high = FromBits(ToBits(a) & SplatBits(0xFFFFF000));
  const V rest = (high - a) * (high + a);
  const V exp_rest = Polynomial(rest, 1.f, 1.f, 0.5f, 1.f / 6, 1.f / 24);
  const V tail = ExpOfNonPositive((high * high) | Splat(-0.f)) * (exp_rest * ScaledErfc(a, 1));
  return IfThenElse(x < Splat(0), Splat(2) - tail, tail);
}

// x (1 + erf(x / sqrt(2))) / 2. 6 ULP for x >= -1; below, the error grows with x^2 as the
// function's own sensitivity does. Like that product, it is NaN at -infinity.
template <typename V>
HWY_INLINE V Gelu(V x) {
  const V a = AtMost(Abs(x) * Splat(0.707106781f), Splat(kErfcUnderflow));
  const V tail = ExpOfNonPositive(x * x * Splat(-0.5f)) * ScaledErfc(a, 0.5f);
  return x * IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, with the same remarks as Gelu.
template <typename V>
HWY_INLINE V GeluTanh(V x) {
  constexpr float kScale = 1.59576912f;
  return x * Sigmoid(x * Polynomial(x * x, kScale, kScale * 0.044715f));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_VECTOR_MATH_INL_H_
