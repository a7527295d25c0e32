// Elementary functions on vectors of floats. Each is right for infinities, NaN, signed zeros and
// subnormals, and a lane's result depends on that lane alone. The error bounds, in units in the
// last place (ULP), hold on every target; tests/simd/vector_math_test.cc checks them.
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

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Bits = hn::Vec<hn::ScalableTag<uint32_t>>;

HWY_INLINE Floats Splat(float value) { return hn::Set(hn::ScalableTag<float>(), value); }
HWY_INLINE Bits SplatBits(uint32_t value) { return hn::Set(hn::ScalableTag<uint32_t>(), value); }
HWY_INLINE Bits ToBits(Floats x) { return hn::BitCast(hn::ScalableTag<uint32_t>(), x); }
HWY_INLINE Floats FromBits(Bits x) { return hn::BitCast(hn::ScalableTag<float>(), x); }

// `x < floor ? floor : x` and `x > ceiling ? ceiling : x`, so a NaN in `x` stays. That is one
// instruction on x86, whose minimum and maximum give their second operand when in doubt.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Floats AtLeast(Floats x, Floats floor) { return hn::Max(floor, x); }
HWY_INLINE Floats AtMost(Floats x, Floats ceiling) { return hn::Min(ceiling, x); }
#else
HWY_INLINE Floats AtLeast(Floats x, Floats floor) { return hn::IfThenElse(x < floor, floor, x); }
HWY_INLINE Floats AtMost(Floats x, Floats ceiling) {
  return hn::IfThenElse(x > ceiling, ceiling, x);
}
#endif

// NaN if either operand is; a lane with every bit set is a NaN.
HWY_INLINE Floats Maximum(Floats a, Floats b) {
  return hn::Or(AtLeast(a, b), hn::VecFromMask(hn::ScalableTag<float>(), hn::IsNaN(b)));
}
HWY_INLINE Floats Minimum(Floats a, Floats b) {
  return hn::Or(AtMost(a, b), hn::VecFromMask(hn::ScalableTag<float>(), hn::IsNaN(b)));
}

HWY_INLINE Floats Polynomial(Floats, float constant) { return Splat(constant); }
template <typename... Higher>
HWY_INLINE Floats Polynomial(Floats x, float constant, Higher... higher) {
  return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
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
struct Log2Split {
  Bits exponent;  // The low nine bits hold n + bias.
  Floats remainder;
};

HWY_INLINE Log2Split SplitByLn2(Floats x, int bias) {
  const Floats rounder = Splat(kRounder + static_cast<float>(bias));
  const Floats rounded = hn::MulAdd(x, Splat(kLog2E), rounder);
  const Floats n = rounded - rounder;
  return {ToBits(rounded), hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x))};
}

// scale * e^r, for |r| <= ln 2 / 2 and a `scale` that is a power of two.
HWY_INLINE Floats ExpOfRemainder(Floats r, float scale) {
  return Polynomial(r, scale, scale * 0.999999702f, scale * 0.499991477f, scale * 0.166676372f,
                    scale * 0.0418980978f, scale * 0.00829028338f);
}

// e^r - 1, for |r| <= ln 2 / 2.
HWY_INLINE Floats Expm1OfRemainder(Floats r) {
  const Floats higher =
      Polynomial(r, 0.49999997f, 0.166665435f, 0.0416672006f, 0.00836653821f, 0.00138825178f);
  return hn::MulAdd(higher, r * r, r);
}

// 3 ULP.
HWY_INLINE Floats Exp(Floats x) {
  // 2^n may be out of range while the result is not, so it is applied in two halves.
  const auto [exponent, r] = SplitByLn2(AtMost(AtLeast(x, Splat(kExpUnderflow)), Splat(89)), 254);
  const Bits half = hn::ShiftLeft<23>(hn::ShiftRight<1>(exponent));
  return ExpOfRemainder(r, 1) * FromBits(half) * FromBits(hn::ShiftLeft<23>(exponent) - half);
}

// The same as Exp for x <= 0 and for NaN, in two thirds of the instructions.
HWY_INLINE Floats ExpOfNonPositive(Floats x) {
  // 2^(n + 32) is a normal number even where the result is subnormal.
  const auto [exponent, r] = SplitByLn2(AtLeast(x, Splat(kExpUnderflow)), 127 + 32);
  return ExpOfRemainder(r, 0x1p-32f) * FromBits(hn::ShiftLeft<23>(exponent));
}

// e^x - 1 for x <= 0 and for NaN, though either zero gives +0. 2 ULP.
HWY_INLINE Floats Expm1OfNonPositive(Floats x) {
  const auto [exponent, r] = SplitByLn2(AtLeast(x, Splat(-20)), 127);
  const Floats scale = FromBits(hn::ShiftLeft<23>(exponent));
  return hn::MulAdd(Expm1OfRemainder(r), scale, scale - Splat(1));
}

// 3 ULP.
HWY_INLINE Floats Expm1(Floats x) {
  // Half of 2^n is in range even for the largest results.
  const auto [exponent, r] = SplitByLn2(AtMost(AtLeast(x, Splat(-20)), Splat(89)), 126);
  const Floats half_scale = FromBits(hn::ShiftLeft<23>(exponent));
  const Floats half = hn::MulAdd(Expm1OfRemainder(r), half_scale, half_scale - Splat(0.5f));
  return hn::IfThenElse(hn::Abs(x) < Splat(0x1p-25f), x, half + half);
}

// 2 ULP.
HWY_INLINE Floats Log(Floats x) {
  const auto subnormal = x < Splat(std::numeric_limits<float>::min());
  const Floats normal = hn::IfThenElse(subnormal, x * Splat(0x1p23f), x);

  // normal = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  constexpr uint32_t kRootHalf = 0x3F3504F3;
  const Bits shifted = ToBits(normal) + SplatBits(0x3F800000 - kRootHalf);
  const Floats f = FromBits((shifted & SplatBits(0x007FFFFF)) + SplatBits(kRootHalf)) - Splat(1);
  const Floats n = FromBits(hn::ShiftRight<23>(shifted) | ToBits(Splat(0x1p23f))) -
                   hn::IfThenElse(subnormal, Splat(0x1p23f + 150), Splat(0x1p23f + 127));

  const Floats higher = Polynomial(f, -0.499999911f, 0.333339512f, -0.250017554f, 0.199620694f,
                                   -0.165704951f, 0.149179995f, -0.143076405f, 0.0873491988f);
  const Floats small_terms = hn::MulAdd(higher, f * f, n * Splat(kLn2Low));
  const Floats result = hn::MulAdd(n, Splat(kLn2High), small_terms + f);

  const Floats outside = hn::IfThenElse(x == Splat(0), Splat(-kInfinity),
                                        Splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(x > Splat(0), hn::IfThenElse(x < Splat(kInfinity), result, x), outside);
}

// 3 ULP.
HWY_INLINE Floats Log1p(Floats x) {
  // The quotient puts back what rounding the sum lost. It is NaN where the logarithm is infinite.
  const Floats sum = x + Splat(1);
  const Floats lost = (x - (sum - Splat(1))) / sum;
  return hn::CopySign(Log(sum) + hn::IfThenZeroElse(hn::IsNaN(lost), lost), x);
}

// 3 ULP, and never beyond 1.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats negative = hn::Or(x, Splat(-0.f));
  const Floats e = Expm1OfNonPositive(negative + negative);
  return hn::CopySign(e / (e + Splat(2)), x);
}

// 4 ULP, and never outside [0, 1].
HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats e = ExpOfNonPositive(hn::Or(x, Splat(-0.f)));
  return hn::IfThenElse(x < Splat(0), e, Splat(1)) / (e + Splat(1));
}

// log(1 + e^x). 5 ULP.
HWY_INLINE Floats Softplus(Floats x) {
  const Floats e = ExpOfNonPositive(hn::Or(x, Splat(-0.f)));
  const Floats log1p_over_e =
      Polynomial(e, 1.f, -0.499996483f, 0.33321324f, -0.248571634f, 0.191536516f, -0.137537956f,
                 0.0792044476f, -0.0300657395f, 0.00536481105f);
  return hn::MulAdd(log1p_over_e, e, AtLeast(x, Splat(0)));
}

// 8 ULP, and never beyond 1.
HWY_INLINE Floats Erf(Floats x) {
  // From here on the result rounds to 1.
  constexpr float kSaturation = 3.92f;
  const Floats a = hn::Abs(x);
  const Floats square = a * a;
  const Floats p = Polynomial(square, 1.12837911f, 0.190406442f, 0.0527487248f, 0.00376561703f,
                              0.00028488299f, 2.05009087e-06f);
  const Floats q = Polynomial(square, 1.f, 0.50207603f, 0.114109106f, 0.0149692167f, 0.00116253598f,
                              3.80917663e-05f);
  const Floats magnitude = AtMost(a * p / q, Splat(1));
  return hn::CopySign(hn::IfThenElse(a > Splat(kSaturation), Splat(1), magnitude), x);
}

// erfc underflows beyond this.
inline constexpr float kErfcUnderflow = 10.2f;

// erfc(a) e^(a^2), for 0 <= a <= kErfcUnderflow.
HWY_INLINE Floats ScaledErfc(Floats a) {
  return Polynomial(a, 1.f, 1.23645473f, 0.72945261f, 0.228150859f, 0.0325545259f) /
         Polynomial(a, 1.f, 2.36483431f, 2.39787483f, 1.32133329f, 0.40441379f, 0.0577006787f);
}

// 10 ULP.
HWY_INLINE Floats Erfc(Floats x) {
  // The exponential would magnify the error of a rounded square, but `high` has an exact one.
  const Floats a = AtMost(hn::Abs(x), Splat(kErfcUnderflow));
  const Floats high = FromBits(ToBits(a) & SplatBits(0xFFFFF000));
  const Floats rest = (high - a) * (high + a);
  const Floats exp_rest = Polynomial(rest, 1.f, 1.f, 0.5f, 1.f / 6, 1.f / 24);
  const Floats tail = ExpOfNonPositive(hn::Neg(high * high)) * (exp_rest * ScaledErfc(a));
  return hn::IfThenElse(x < Splat(0), Splat(2) - tail, tail);
}

// x (1 + erf(x / sqrt(2))) / 2. 10 ULP for x >= -1; below, the error grows with x^2 as the
// function's own sensitivity does. Like that product, it is NaN at -infinity.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats a = AtMost(hn::Abs(x) * Splat(0.707106781f), Splat(kErfcUnderflow));
  const Floats tail = ExpOfNonPositive(x * x * Splat(-0.5f)) * (ScaledErfc(a) * Splat(0.5f));
  return x * hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, with the same remarks as Gelu.
HWY_INLINE Floats GeluTanh(Floats x) {
  constexpr float kScale = 1.59576912f;
  return x * Sigmoid(x * Polynomial(x * x, kScale, kScale * 0.044715f));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_VECTOR_MATH_INL_H_
