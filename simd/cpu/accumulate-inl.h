// For kernels that hold a block of sums in registers: adding to them, and clamping them.

#if defined(RUNNEL_SIMD_ACCUMULATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ACCUMULATE_INL_H_
#undef RUNNEL_SIMD_ACCUMULATE_INL_H_
#else
#define RUNNEL_SIMD_ACCUMULATE_INL_H_
#endif

#include "hwy/highway.h"

// Loops over an array of vectors must vanish for the array to live in registers.
#ifndef RUNNEL_UNROLLED
#define RUNNEL_UNROLLED _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

// sum += a * b. x86 has three forms of the instruction, and in an unrolled loop GCC picks those
// that move the sums from register to register, until it runs out and spills.
template <typename V>
HWY_INLINE void Accumulate(V a, V b, V& sum) {
  using T = hwy::HWY_NAMESPACE::TFromV<V>;
  if constexpr (!hwy::IsFloat<T>()) {
    sum = Add(sum, Mul(a, b));
  } else {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    auto raw = sum.raw;
    if constexpr (sizeof(T) == sizeof(float)) {
      asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    } else {
      asm volatile("vfmadd231pd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    }
    sum.raw = raw;
#else
    sum = MulAdd(a, b, sum);
#endif
  }
}

// x86 gives the second operand of a minimum or maximum when either is NaN; others give the number.
// These clamps pass NaN through.
inline constexpr bool kSecondOperandWins = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

template <typename V>
HWY_INLINE V AtLeast(V x, V low) {
  if constexpr (kSecondOperandWins) return Max(low, x);
  return IfThenElse(Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V AtMost(V x, V high) {
  if constexpr (kSecondOperandWins) return Min(high, x);
  return IfThenElse(Gt(x, high), high, x);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ACCUMULATE_INL_H_
