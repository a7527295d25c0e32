// Remainders, and quotients of integers, which processors have no vector instructions for.
#include "runnel/simd/elementwise/array_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/division.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/array_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;
using enum Function;

// The rounded quotient of two integers below 2^52 never reaches the next integer.
template <Function kFunction>
struct OfIntegers {
  static HWY_INLINE Doubles Evaluate(Doubles x, Doubles y) {
    const Doubles quotient = x / y;
    const bool floors = kFunction == kFloorDiv || kFunction == kFloorMod;
    const Doubles whole = floors ? hn::Floor(quotient) : hn::Trunc(quotient);
    const bool is_remainder = kFunction == kFloorMod || kFunction == kTruncateMod;
    return OnlyWhere(hn::Abs(x) + hn::Abs(y) < Constant<Doubles>(0x1p52),
                     is_remainder ? hn::NegMulAdd(whole, y, x) : whole);
  }
};

// A remainder is a float, so a fused multiply-add gives it exactly.
template <Function kFunction>
struct Remainder {
  template <typename V>
  static HWY_INLINE V Evaluate(V x, V y) {
    const V zero = Constant<V>(0);
    const V a = hn::Abs(x);
    const V b = hn::Abs(y);
    const V quotient = a / b;
    // The quotient may have been rounded up to an integer.
    const V rest = hn::NegMulAdd(hn::Floor(quotient), b, a);
    const V size = hn::IfThenElse(rest < zero, rest + b, rest);
    V remainder = hn::CopySign(size, x);
    if constexpr (kFunction == kFloorMod) {
      const auto signs_differ = hn::CopySignToAbs(size, hn::Xor(x, y)) < zero;
      remainder = hn::IfThenElse(signs_differ, remainder + y, remainder);
    }
    return OnlyWhere(quotient < Constant<V>(Format<V>::kWhole), remainder);
  }
};

template <typename T>
ArrayFunction FindOfIntegers(Function function) {
  constexpr int kCost = 16;
  if (function == kDiv) return {RunArrayFunction<OfIntegers<kDiv>, Doubles, T>, kCost};
  if (function == kFloorDiv) return {RunArrayFunction<OfIntegers<kFloorDiv>, Doubles, T>, kCost};
  if (function == kFloorMod) return {RunArrayFunction<OfIntegers<kFloorMod>, Doubles, T>, kCost};
  if (function != kTruncateMod) return {};
  return {RunArrayFunction<OfIntegers<kTruncateMod>, Doubles, T>, kCost};
}

template <typename V>
ArrayFunction FindOfFloats([[maybe_unused]] Function function) {
  if constexpr (HWY_NATIVE_FMA) {
    constexpr int kCost = 2 * sizeof(LaneOf<V>);
    if (function == kFloorMod) return {RunArrayFunction<Remainder<kFloorMod>, V>, kCost};
    if (function == kTruncateMod) return {RunArrayFunction<Remainder<kTruncateMod>, V>, kCost};
  }
  return {};
}

ArrayFunction FindDivisionOfTarget(Function function, Lane lane) {
  if (lane == Lane::kFloat) return FindOfFloats<Floats>(function);
  if (lane == Lane::kDouble) return FindOfFloats<Doubles>(function);
  if (lane == Lane::kInt32) return FindOfIntegers<int32_t>(function);
  return lane == Lane::kInt64 ? FindOfIntegers<int64_t>(function) : ArrayFunction();
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindDivisionOfTarget);

ArrayFunction FindDivision(Function function, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindDivisionOfTarget)(function, lane);
}

}  // namespace runnel::internal::simd
#endif
