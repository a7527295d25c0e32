// The sine and the cosine. What vector_math-inl.h says of its functions holds here too.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_SINE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_SINE_INL_H_
#undef RUNNEL_SIMD_SINE_INL_H_
#else
#define RUNNEL_SIMD_SINE_INL_H_
#endif

#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "hwy/highway.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// Up to here, a multiple of pi / 2 times each of the first three of kPartsOfPi is exact.
template <typename T>
inline constexpr T kLargestReducibleAngle = sizeof(T) == sizeof(float) ? 8000 : 3e6;
template <typename T>
inline constexpr std::array<double, 4> kPartsOfPi =
    sizeof(T) == sizeof(float)
        ? std::array{0x1.92p+1, 0x1.fb4p-11, 0x1.444p-23, 0x1.68c234p-38}
        : std::array{0x1.921fb544p+1, 0x1.0b4611a4p-33, 0x1.13198a2cp-64, 0x1.01b839a25204ap-95};

// Replaces each of `results` whose angle is too large to reduce.
template <typename T>
HWY_NOINLINE void SinOrCosOfLargeAngles(bool cosine, const T* angles, T* results, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (std::abs(angles[i]) > kLargestReducibleAngle<T>) {
      results[i] = cosine ? std::cos(angles[i]) : std::sin(angles[i]);
    }
  }
}

// sin(r), for |r| <= pi / 2.
template <typename V>
HWY_INLINE V SineOfRemainder(V r) {
  const V square = r * r;
  V higher{};
  if constexpr (kHoldsFloats<V>) {
    // The last coefficient is a little high, so that pi / 2 gives 1.
    higher = Polynomial(square, -0.166666666f, 0.00833333131f, -0.000198408921f, 2.75265111e-06f,
                        -2.36e-08f);
  } else {
    higher = Polynomial(square, -0.16666666666666666, 0.008333333333333212, -0.0001984126984121522,
                        2.7557319212122358e-06, -2.5052106959408615e-08, 1.6058943894820162e-10,
                        -7.643096582205725e-13, 2.7222436027712238e-15);
  }
  return AtMost(AtLeast(MulAdd(higher * square, r, r), Constant<V>(-1)), Constant<V>(1));
}

// The same as SinOrCos, up to kLargestReducibleAngle.
template <bool kCosine, typename V>
HWY_INLINE V SinOrCosOfReducible(V x) {
  // |x| = n pi + r, where n is an integer for the sine and lies halfway between two for the cosine.
  const auto shift = Constant<V>(kCosine ? 0.5 : 0);
  const auto rounder = Constant<V>(Format<V>::kRounder);
  const V a = Abs(x);
  const V rounded = MulAdd(a, Constant<V>(std::numbers::inv_pi), shift) + rounder;
  const V n = rounded - rounder - shift;
  constexpr auto kPi = kPartsOfPi<LaneOf<V>>;
  V r = NegMulAdd(n, Constant<V>(kPi[0]), a);
  r = NegMulAdd(n, Constant<V>(kPi[1]), r);
  r = NegMulAdd(n, Constant<V>(kPi[2]), r);
  r = NegMulAdd(n, Constant<V>(kPi[3]), r);
  const V of_magnitude = SineOfRemainder(r) ^ FromBits(ToSign(ToBits(rounded)));
  return kCosine ? of_magnitude : of_magnitude ^ a ^ x;
}

// 3 ULP, and never beyond 1.
template <bool kCosine, typename V>
HWY_INLINE V SinOrCos(V x) {
  using T = LaneOf<V>;
  V result = SinOrCosOfReducible<kCosine>(x);
  if (HWY_LIKELY(HoldsNowhere<V>(Abs(x) > Constant<V>(kLargestReducibleAngle<T>)))) return result;
  constexpr size_t kCount = sizeof(V) / sizeof(T);
  T angles[kCount];
  T results[kCount];
  std::memcpy(angles, &x, sizeof(V));
  std::memcpy(results, &result, sizeof(V));
  SinOrCosOfLargeAngles(kCosine, angles, results, kCount);
  std::memcpy(static_cast<void*>(&result), results, sizeof(V));
  return result;
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_SINE_INL_H_
