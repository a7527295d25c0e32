// What each opcode computes.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_OPCODE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_OPCODE_INL_H_
#undef RUNNEL_SIMD_OPCODE_INL_H_
#else
#define RUNNEL_SIMD_OPCODE_INL_H_
#endif

#include <cmath>

#include "hwy/highway.h"
#include "runnel/simd/elementwise/convert-inl.h"
#include "runnel/simd/elementwise/opcode.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// Up to here, a multiple of pi / 2 times each of the first three parts of pi below is exact.
inline constexpr float kLargestReducibleAngle = 8000;

// Replaces each of `results` whose angle is too large for SinOrCos.
HWY_NOINLINE inline void SinOrCosOfLargeAngles(bool cosine, const float* angles, float* results) {
  for (size_t i = 0; i < hn::Lanes(hn::ScalableTag<float>()); ++i) {
    const float angle = angles[i];
    if (std::abs(angle) > kLargestReducibleAngle) {
      results[i] = cosine ? std::cos(angle) : std::sin(angle);
    }
  }
}

// 3 ULP.
template <bool kCosine>
HWY_INLINE Floats SinOrCos(Floats x) {
  // |x| = n pi + r, where n is an integer for the sine and lies halfway between two for the cosine.
  const Floats a = hn::Abs(x);
  const Floats turns = hn::MulAdd(a, Splat(0.318309886f), Splat(kCosine ? 0.5f : 0.f));
  const Floats rounded = turns + Splat(kRounder);
  const Floats n = rounded - Splat(kRounder) - Splat(kCosine ? 0.5f : 0.f);
  Floats r = hn::NegMulAdd(n, Splat(0x1.92p+1f), a);
  r = hn::NegMulAdd(n, Splat(0x1.fb4p-11f), r);
  r = hn::NegMulAdd(n, Splat(0x1.444p-23f), r);
  r = hn::NegMulAdd(n, Splat(0x1.68c234p-38f), r);

  const Floats square = r * r;
  const Floats higher =
      Polynomial(square, -0.166666597f, 0.0083330553f, -0.000198087815f, 2.60387128e-06f);
  const Floats sine = AtMost(AtLeast(hn::MulAdd(higher * square, r, r), Splat(-1)), Splat(1));
  const Floats odd = FromBits(hn::ShiftLeft<31>(ToBits(rounded)));
  const Floats result = hn::Xor(hn::Xor(sine, odd), kCosine ? Splat(0) : hn::Xor(a, x));

  const hn::ScalableTag<float> d;
  if (HWY_LIKELY(hn::AllFalse(d, a > Splat(kLargestReducibleAngle)))) return result;
  float angles[hn::MaxLanes(d)];
  float results[hn::MaxLanes(d)];
  hn::StoreU(x, d, angles);
  hn::StoreU(result, d, results);
  SinOrCosOfLargeAngles(kCosine, angles, results);
  return hn::LoadU(d, results);
}

template <Opcode kOpcode>
HWY_INLINE Floats EvaluateBinary(Floats a, Floats b) {
  using enum Opcode;
  if constexpr (kOpcode == kAdd) return a + b;
  if constexpr (kOpcode == kSub) return a - b;
  if constexpr (kOpcode == kMul) return a * b;
  if constexpr (kOpcode == kDiv) return a / b;
  if constexpr (kOpcode == kMaximum) return Maximum(a, b);
  if constexpr (kOpcode == kMinimum) return Minimum(a, b);
  if constexpr (kOpcode == kSquaredDifference) return (a - b) * (a - b);
  if constexpr (kOpcode == kAtLeast) return AtLeast(a, b);
  if constexpr (kOpcode == kAtMost) return AtMost(a, b);
  if constexpr (kOpcode == kUnlessZero) return hn::IfThenZeroElse(b == Splat(0), a);
}

// Whether the opcode is a long chain of dependent instructions, and takes a Bundle.
constexpr bool TakesBundles(Opcode opcode) {
  using enum Opcode;
  return opcode == kElu || opcode == kErf || opcode == kExp || opcode == kGelu ||
         opcode == kGeluTanh || opcode == kLog || opcode == kSigmoid || opcode == kSoftplus ||
         opcode == kSwish || opcode == kTanh;
}

template <Opcode kOpcode, typename V>
HWY_INLINE V EvaluateUnary(V x, [[maybe_unused]] const float* parameters) {
  using enum Opcode;
  if constexpr (kOpcode == kAbs) return hn::Abs(x);
  if constexpr (kOpcode == kNeg) return hn::Neg(x);
  if constexpr (kOpcode == kSquare) return x * x;
  if constexpr (kOpcode == kSqrt) return hn::Sqrt(x);
  if constexpr (kOpcode == kRsqrt) return Splat(1) / hn::Sqrt(x);
  if constexpr (kOpcode == kReciprocal) return Splat(1) / x;
  if constexpr (kOpcode == kSign) {
    return hn::IfThenElse(hn::Abs(x) > Splat(0), hn::CopySignToAbs(Splat(1), x), hn::Abs(x));
  }

  // Highway's portable rounding loses the sign of a zero.
  if constexpr (kOpcode == kCeil) return hn::CopySign(hn::Ceil(x), x);
  if constexpr (kOpcode == kFloor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (kOpcode == kRound) {
    // Floats from 2^23 up are integers, so the sum is rounded to one.
    const Floats a = hn::Abs(x);
    const Floats rounded = a + Splat(0x1p23f) - Splat(0x1p23f);
    return hn::IfThenElse(a < Splat(0x1p23f), hn::CopySignToAbs(rounded, x), x);
  }
  if constexpr (kOpcode == kRoundToBfloat16) return FromBits(RoundToHighHalf(x));
  if constexpr (kOpcode == kRoundToHalf) return FromHalf(ToHalf(x));

  if constexpr (kOpcode == kExp) return Exp(x);
  if constexpr (kOpcode == kExpm1) return Expm1(x);
  if constexpr (kOpcode == kLog) return Log(x);
  if constexpr (kOpcode == kLog1p) return Log1p(x);
  if constexpr (kOpcode == kSin) return SinOrCos<false>(x);
  if constexpr (kOpcode == kCos) return SinOrCos<true>(x);
  if constexpr (kOpcode == kErf) return Erf(x);
  if constexpr (kOpcode == kErfc) return Erfc(x);

  if constexpr (kOpcode == kClamp) {
    return AtMost(AtLeast(x, Splat(parameters[0])), Splat(parameters[1]));
  }
  if constexpr (kOpcode == kAffine) return x * Splat(parameters[0]) + Splat(parameters[1]);
  if constexpr (kOpcode == kStep) {
    return hn::IfThenElse(x > Splat(parameters[0]), Splat(1), Splat(parameters[1]));
  }
  if constexpr (kOpcode == kLeakyRelu) {
    return hn::IfThenElse(x > Splat(0), x, x * Splat(parameters[0]));
  }
  if constexpr (kOpcode == kElu) return IfThenElse(x < Splat(0), Expm1OfNonPositive(x), x);
  if constexpr (kOpcode == kEluSlope) {
    return hn::IfThenElse(x < Splat(0), x + Splat(parameters[0]), Splat(parameters[1]));
  }
  if constexpr (kOpcode == kSelu) {
    return hn::IfThenElse(x < Splat(0), Expm1OfNonPositive(x) * Splat(1.75809934f),
                          x * Splat(1.05070099f));
  }
  if constexpr (kOpcode == kTanh) return Tanh(x);
  if constexpr (kOpcode == kSigmoid) return Sigmoid(x);
  if constexpr (kOpcode == kSwish) return x * Sigmoid(x);
  if constexpr (kOpcode == kSoftplus) return Softplus(x);
  if constexpr (kOpcode == kSoftsign) return x / (hn::Abs(x) + Splat(1));
  if constexpr (kOpcode == kGelu) return Gelu(x);
  if constexpr (kOpcode == kGeluTanh) return GeluTanh(x);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_OPCODE_INL_H_
