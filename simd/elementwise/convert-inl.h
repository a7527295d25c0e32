// Conversions between a vector of floats and the bits of half or bfloat16: see convert.h.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_CONVERT_INL_H_
#undef RUNNEL_SIMD_CONVERT_INL_H_
#else
#define RUNNEL_SIMD_CONVERT_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<uint32_t> kWords;
inline constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kShorts;

using Shorts = hn::Vec<decltype(kShorts)>;

// Each of `words` must fit 16 bits.
HWY_INLINE Shorts ToShorts(Bits words) {
  return hn::DemoteTo(kShorts, hn::BitCast(hn::ScalableTag<int32_t>(), words));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// Highway's portable conversions truncate, and know neither infinity nor NaN.
HWY_INLINE Floats FromHalf(Shorts half) {
  const Bits bits = hn::PromoteTo(kWords, half);
  const Bits magnitude = hn::ShiftLeft<13>(bits & SplatBits(0x7FFF));
  const Bits finite = ToBits(FromBits(magnitude) * Splat(0x1p112f));
  const Bits result = hn::IfThenElse(magnitude < SplatBits(0x7C00 << 13), finite,
                                     magnitude | SplatBits(0x7F800000));
  return FromBits(result | hn::ShiftLeft<16>(bits & SplatBits(0x8000)));
}

HWY_INLINE Shorts ToHalf(Floats x) {
  const Floats a = hn::Abs(x);
  const Bits magnitude = ToBits(a);
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const Bits subnormal = ToBits(a + Splat(0.5f)) - SplatBits(0x3F000000);
  const Bits odd = hn::ShiftRight<13>(magnitude) & SplatBits(1);
  const Bits normal = hn::ShiftRight<13>(magnitude - SplatBits(112 << 23) + SplatBits(0xFFF) + odd);
  Bits result = hn::IfThenElse(magnitude < SplatBits(113 << 23), subnormal, normal);
  result = hn::IfThenElse(magnitude > SplatBits(0x7F800000), SplatBits(0x7E00),
                          hn::Min(result, SplatBits(0x7C00)));
  return ToShorts(result | (hn::ShiftRight<16>(ToBits(x)) & SplatBits(0x8000)));
}

#else

inline constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;

HWY_INLINE Floats FromHalf(Shorts half) {
  return hn::PromoteTo(kFloats, hn::BitCast(kHalves, half));
}

HWY_INLINE Shorts ToHalf(Floats x) { return hn::BitCast(kShorts, hn::DemoteTo(kHalves, x)); }

#endif

HWY_INLINE Floats FromBfloat16(Shorts bits) {
  return FromBits(hn::ShiftLeft<16>(hn::PromoteTo(kWords, bits)));
}

// The bits of the nearest bfloat16, followed by 16 zeros.
HWY_INLINE Bits RoundToHighHalf(Floats x) {
  const Bits bits = ToBits(x);
  const Bits rounded = bits + SplatBits(0x7FFF) + (hn::ShiftRight<16>(bits) & SplatBits(1));
  const Bits quiet = bits | SplatBits(0x400000);
  return hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(x)), quiet, rounded) &
         SplatBits(0xFFFF0000);
}

HWY_INLINE Shorts ToBfloat16(Floats x) { return ToShorts(hn::ShiftRight<16>(RoundToHighHalf(x))); }

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_CONVERT_INL_H_
