// The vocabulary of vector_math-inl.h: operations that take single vectors, bundles of vectors, or
// both at once.
//
// A polynomial is a chain of dependent instructions, and a processor looks too few instructions
// ahead to overlap enough chains that follow one another. Computed on a bundle, they alternate.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_VECTOR_BUNDLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_VECTOR_BUNDLE_INL_H_
#undef RUNNEL_SIMD_VECTOR_BUNDLE_INL_H_
#else
#define RUNNEL_SIMD_VECTOR_BUNDLE_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;

using Floats = VectorOf<float>;
using Bits = VectorOf<uint32_t>;
using Doubles = VectorOf<double>;
using LongBits = VectorOf<uint64_t>;

HWY_INLINE Floats Splat(float value) { return hn::Set(hn::ScalableTag<float>(), value); }
HWY_INLINE Bits SplatBits(uint32_t value) { return hn::Set(hn::ScalableTag<uint32_t>(), value); }

HWY_INLINE Bits ToBits(Floats x) { return hn::BitCast(hn::ScalableTag<uint32_t>(), x); }
HWY_INLINE LongBits ToBits(Doubles x) { return hn::BitCast(hn::ScalableTag<uint64_t>(), x); }
HWY_INLINE Floats FromBits(Bits x) { return hn::BitCast(hn::ScalableTag<float>(), x); }
HWY_INLINE Doubles FromBits(LongBits x) { return hn::BitCast(hn::ScalableTag<double>(), x); }

// Move the low bits into a float's exponent field, and back.
HWY_INLINE Bits ToExponent(Bits x) { return hn::ShiftLeft<23>(x); }
HWY_INLINE LongBits ToExponent(LongBits x) { return hn::ShiftLeft<52>(x); }
HWY_INLINE Bits FromExponent(Bits x) { return hn::ShiftRight<23>(x); }
HWY_INLINE LongBits FromExponent(LongBits x) { return hn::ShiftRight<52>(x); }
// Moves the lowest bit into the sign.
HWY_INLINE Bits ToSign(Bits x) { return hn::ShiftLeft<31>(x); }
HWY_INLINE LongBits ToSign(LongBits x) { return hn::ShiftLeft<63>(x); }
HWY_INLINE Bits Halve(Bits x) { return hn::ShiftRight<1>(x); }
HWY_INLINE LongBits Halve(LongBits x) { return hn::ShiftRight<1>(x); }

// Four chains of three live values each leave four of AVX2's 16 registers for constants.
template <typename V>
struct Bundle {
  V v0, v1, v2, v3;
};

template <typename V>
inline constexpr bool kIsBundle = false;
template <typename V>
inline constexpr bool kIsBundle<Bundle<V>> = true;

// `x < floor ? floor : x` and `x > ceiling ? ceiling : x`, so a NaN in `x` stays. That is one
// instruction on x86, whose minimum and maximum give their second operand when in doubt.
inline constexpr bool kExtremesKeepNan = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;
template <typename V>
  requires(!kIsBundle<V>)
HWY_INLINE V AtLeast(V x, V floor) {
  return kExtremesKeepNan ? hn::Max(floor, x) : hn::IfThenElse(x < floor, floor, x);
}
template <typename V>
  requires(!kIsBundle<V>)
HWY_INLINE V AtMost(V x, V ceiling) {
  return kExtremesKeepNan ? hn::Min(ceiling, x) : hn::IfThenElse(x > ceiling, ceiling, x);
}

// A single vector stands for a bundle of its copies.
#define RUNNEL_BUNDLE_PART(part)    \
  template <typename V>             \
  HWY_INLINE auto Part##part(V x) { \
    if constexpr (kIsBundle<V>) {   \
      return x.v##part;             \
    } else {                        \
      return x;                     \
    }                               \
  }
RUNNEL_BUNDLE_PART(0)
RUNNEL_BUNDLE_PART(1)
RUNNEL_BUNDLE_PART(2)
RUNNEL_BUNDLE_PART(3)
#undef RUNNEL_BUNDLE_PART

// The type of a lane of a vector or a bundle.
template <typename V>
using LaneOf = hn::TFromV<decltype(Part0(V()))>;
template <typename V>
inline constexpr bool kHoldsFloats = std::is_same_v<LaneOf<V>, float>;

// One vector that goes with a V, with `value` or these bits in each lane.
template <typename V>
HWY_INLINE auto Constant(double value) {
  return hn::Set(hn::ScalableTag<LaneOf<V>>(), static_cast<LaneOf<V>>(value));
}
template <typename V>
HWY_INLINE auto ConstantBits(uint64_t bits) {
  using Unsigned = hwy::MakeUnsigned<LaneOf<V>>;
  return hn::Set(hn::ScalableTag<Unsigned>(), static_cast<Unsigned>(bits));
}

// Whether `mask`, which is of a V, holds in no lane.
template <typename V, typename Mask>
HWY_INLINE bool HoldsNowhere(Mask mask) {
  const hn::ScalableTag<LaneOf<V>> d;
  if constexpr (kIsBundle<Mask>) {
    return hn::AllFalse(d, hn::Or(hn::Or(mask.v0, mask.v1), hn::Or(mask.v2, mask.v3)));
  } else {
    return hn::AllFalse(d, mask);
  }
}

#define RUNNEL_BUNDLE_FUNCTION(Name)                                                  \
  template <typename... V>                                                            \
    requires(kIsBundle<V> || ...)                                                     \
  HWY_INLINE auto Name(V... x) {                                                      \
    return Bundle<decltype(Name(Part0(x)...))>{Name(Part0(x)...), Name(Part1(x)...),  \
                                               Name(Part2(x)...), Name(Part3(x)...)}; \
  }
RUNNEL_BUNDLE_FUNCTION(Abs)
RUNNEL_BUNDLE_FUNCTION(And)
RUNNEL_BUNDLE_FUNCTION(AtLeast)
RUNNEL_BUNDLE_FUNCTION(AtMost)
RUNNEL_BUNDLE_FUNCTION(Eq)
RUNNEL_BUNDLE_FUNCTION(Floor)
RUNNEL_BUNDLE_FUNCTION(FromBits)
RUNNEL_BUNDLE_FUNCTION(FromExponent)
RUNNEL_BUNDLE_FUNCTION(Halve)
RUNNEL_BUNDLE_FUNCTION(IfThenElse)
RUNNEL_BUNDLE_FUNCTION(IfThenZeroElse)
RUNNEL_BUNDLE_FUNCTION(IsNaN)
RUNNEL_BUNDLE_FUNCTION(MulAdd)
RUNNEL_BUNDLE_FUNCTION(MulSub)
RUNNEL_BUNDLE_FUNCTION(NegMulAdd)
RUNNEL_BUNDLE_FUNCTION(ToBits)
RUNNEL_BUNDLE_FUNCTION(ToExponent)
RUNNEL_BUNDLE_FUNCTION(ToSign)
#undef RUNNEL_BUNDLE_FUNCTION

// Recent Highway has a CopySign for any type, to which the form above would lose.
template <typename V>
HWY_INLINE Bundle<V> CopySign(Bundle<V> magnitude, Bundle<V> sign) {
  return {CopySign(magnitude.v0, sign.v0), CopySign(magnitude.v1, sign.v1),
          CopySign(magnitude.v2, sign.v2), CopySign(magnitude.v3, sign.v3)};
}

#define RUNNEL_BUNDLE_OPERATOR(op)                                                             \
  template <typename A, typename B>                                                            \
    requires(kIsBundle<A> || kIsBundle<B>)                                                     \
  HWY_INLINE auto operator op(A a, B b) {                                                      \
    return Bundle<decltype(Part0(a) op Part0(b))>{Part0(a) op Part0(b), Part1(a) op Part1(b),  \
                                                  Part2(a) op Part2(b), Part3(a) op Part3(b)}; \
  }
RUNNEL_BUNDLE_OPERATOR(+)
RUNNEL_BUNDLE_OPERATOR(-)
RUNNEL_BUNDLE_OPERATOR(*)
RUNNEL_BUNDLE_OPERATOR(/)
RUNNEL_BUNDLE_OPERATOR(&)
RUNNEL_BUNDLE_OPERATOR(|)
RUNNEL_BUNDLE_OPERATOR(^)
RUNNEL_BUNDLE_OPERATOR(<)
RUNNEL_BUNDLE_OPERATOR(>)
#undef RUNNEL_BUNDLE_OPERATOR

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_VECTOR_BUNDLE_INL_H_
