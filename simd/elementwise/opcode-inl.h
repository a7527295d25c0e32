// What each opcode computes.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_OPCODE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_OPCODE_INL_H_
#undef RUNNEL_SIMD_OPCODE_INL_H_
#else
#define RUNNEL_SIMD_OPCODE_INL_H_
#endif

#include <type_traits>

#include "hwy/highway.h"
#include "runnel/simd/elementwise/convert-inl.h"
#include "runnel/simd/elementwise/error_function-inl.h"
#include "runnel/simd/elementwise/opcode.h"
#include "runnel/simd/elementwise/sine-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

template <typename V>
HWY_INLINE V Product(V a, V b) {
  if constexpr (std::is_integral_v<LaneOf<V>>) {
    // Highway's portable product of signed integers may overflow.
    const hn::RebindToUnsigned<hn::DFromV<V>> bits;
    return hn::BitCast(hn::DFromV<V>(), hn::BitCast(bits, a) * hn::BitCast(bits, b));
  } else {
    return a * b;
  }
}

template <typename V>
HWY_INLINE V ShiftCount(V count) {
  return hn::Min(hn::Max(count, Constant<V>(0)), Constant<V>(8 * sizeof(LaneOf<V>) - 1));
}

template <Opcode kOpcode, typename V>
HWY_INLINE V EvaluateBinary(V a, V b) {
  using enum Opcode;
  if constexpr (kOpcode == kAdd) return a + b;
  if constexpr (kOpcode == kSub) return a - b;
  if constexpr (kOpcode == kMul) return Product(a, b);
  if constexpr (kOpcode == kDiv) return a / b;
  if constexpr (kOpcode == kSquaredDifference) return Product(a - b, a - b);
  if constexpr (kOpcode == kAtLeast) return AtLeast(a, b);
  if constexpr (kOpcode == kAtMost) return AtMost(a, b);
  if constexpr (kOpcode == kUnlessZero) return hn::IfThenZeroElse(b == Constant<V>(0), a);
  if constexpr (std::is_integral_v<LaneOf<V>>) {
    if constexpr (kOpcode == kMaximum) return hn::Max(a, b);
    if constexpr (kOpcode == kMinimum) return hn::Min(a, b);
    if constexpr (kOpcode == kAnd) return a & b;
    if constexpr (kOpcode == kOr) return a | b;
    if constexpr (kOpcode == kXor) return a ^ b;
    if constexpr (kOpcode == kShiftLeft) return a << ShiftCount(b);
    if constexpr (kOpcode == kShiftRight) return a >> ShiftCount(b);
  } else {
    if constexpr (kOpcode == kMaximum) return Maximum(a, b);
    if constexpr (kOpcode == kMinimum) return Minimum(a, b);
  }
}

template <Opcode kOpcode>
HWY_INLINE Floats Widen(Shorts bits) {
  return kOpcode == Opcode::kFromHalf ? FromHalf(bits) : FromBfloat16(bits);
}
template <Opcode kOpcode>
HWY_INLINE Shorts Narrow(Floats x) {
  return kOpcode == Opcode::kToHalf ? ToHalf(x) : ToBfloat16(x);
}

// Whether the opcode is a long chain of dependent instructions, and takes a Bundle.
constexpr bool TakesBundles(Opcode opcode) {
  using enum Opcode;
  return opcode == kCos || opcode == kElu || opcode == kErf || opcode == kErfc || opcode == kExp ||
         opcode == kExpm1 || opcode == kGelu || opcode == kGeluTanh || opcode == kLog ||
         opcode == kLog1p || opcode == kSelu || opcode == kSigmoid || opcode == kSin ||
         opcode == kSoftplus || opcode == kSwish || opcode == kTanh;
}

template <Opcode kOpcode, typename V>
HWY_INLINE V EvaluateLongChain(V x) {
  using enum Opcode;
  if constexpr (kOpcode == kExp) return Exp(x);
  if constexpr (kOpcode == kExpm1) return Expm1(x);
  if constexpr (kOpcode == kLog) return Log(x);
  if constexpr (kOpcode == kLog1p) return Log1p(x);
  if constexpr (kOpcode == kSin) return SinOrCos<false>(x);
  if constexpr (kOpcode == kCos) return SinOrCos<true>(x);
  if constexpr (kOpcode == kErf) return Erf(x);
  if constexpr (kOpcode == kErfc) return Erfc(x);
  if constexpr (kOpcode == kElu) return IfThenElse(x < Constant<V>(0), Expm1OfNonPositive(x), x);
  if constexpr (kOpcode == kSelu) {
    return IfThenElse(x < Constant<V>(0), Expm1OfNonPositive(x) * Constant<V>(kSeluLimit),
                      x * Constant<V>(kSeluSlope));
  }
  if constexpr (kOpcode == kTanh) return Tanh(x);
  if constexpr (kOpcode == kSigmoid) return Sigmoid(x);
  if constexpr (kOpcode == kSwish) return x * Sigmoid(x);
  if constexpr (kOpcode == kSoftplus) return Softplus(x);
  if constexpr (kOpcode == kGelu) return Gelu(x);
  if constexpr (kOpcode == kGeluTanh) return GeluTanh(x);
}

// `first` and `second` hold the parameters.
template <Opcode kOpcode, typename V>
HWY_INLINE V EvaluateUnary(V x, [[maybe_unused]] V first, [[maybe_unused]] V second) {
  using enum Opcode;
  [[maybe_unused]] const V zero = Constant<V>(0);
  [[maybe_unused]] const V one = Constant<V>(1);
  if constexpr (TakesBundles(kOpcode)) return EvaluateLongChain<kOpcode>(x);
  if constexpr (kOpcode == kAbs) return hn::Abs(x);
  if constexpr (kOpcode == kNeg) return hn::Neg(x);
  if constexpr (kOpcode == kConjugate) return x;
  if constexpr (kOpcode == kOneMinus) return one - x;
  if constexpr (kOpcode == kInvert) return hn::Not(x);
  if constexpr (kOpcode == kSquare) return Product(x, x);
  if constexpr (kOpcode == kSqrt) return hn::Sqrt(x);
  if constexpr (kOpcode == kRsqrt) return ReciprocalRoot(x);
  if constexpr (kOpcode == kReciprocal) return one / x;
  if constexpr (kOpcode == kSign && std::is_integral_v<LaneOf<V>>) {
    return hn::Min(hn::Max(x, hn::Neg(one)), one);
  } else if constexpr (kOpcode == kSign) {
    return hn::IfThenElse(hn::Abs(x) > zero, hn::CopySignToAbs(one, x), hn::Abs(x));
  }

  // Highway's portable rounding loses the sign of a zero.
  if constexpr (kOpcode == kCeil) return hn::CopySign(hn::Ceil(x), x);
  if constexpr (kOpcode == kFloor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (kOpcode == kTruncate) return hn::CopySign(hn::Floor(hn::Abs(x)), x);
  if constexpr (kOpcode == kRound) {
    // The sum is rounded to an integer.
    const V whole = Constant<V>(Format<V>::kWhole);
    const V a = hn::Abs(x);
    return hn::IfThenElse(a < whole, hn::CopySignToAbs(a + whole - whole, x), x);
  }
  if constexpr (kOpcode == kRoundToBfloat16) return FromBits(RoundToHighHalf(x));
  if constexpr (kOpcode == kRoundToHalf) return FromHalf(ToHalf(x));

  if constexpr (kOpcode == kClamp) return AtMost(AtLeast(x, first), second);
  if constexpr (kOpcode == kAffine) return x * first + second;
  if constexpr (kOpcode == kStep) return hn::IfThenElse(x > first, one, second);
  if constexpr (kOpcode == kLeakyRelu) return hn::IfThenElse(x > zero, x, x * first);
  if constexpr (kOpcode == kEluSlope) return hn::IfThenElse(x < zero, x + first, second);
  if constexpr (kOpcode == kSoftsign) return x / (hn::Abs(x) + one);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_OPCODE_INL_H_
