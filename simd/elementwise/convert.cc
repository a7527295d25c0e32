#include "runnel/simd/elementwise/convert.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/convert.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
constexpr FloatTag kFloats;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr hn::Rebind<uint16_t, FloatTag> kShorts;
constexpr size_t kLanes = hn::MaxLanes(kFloats);

using Floats = hn::Vec<decltype(kFloats)>;
using Words = hn::Vec<decltype(kWords)>;
using Shorts = hn::Vec<decltype(kShorts)>;

HWY_INLINE Words Word(uint32_t value) { return hn::Set(kWords, value); }

// Each of `words` must fit 16 bits.
HWY_INLINE Shorts Narrow(Words words) {
  return hn::DemoteTo(kShorts, hn::BitCast(hn::ScalableTag<int32_t>(), words));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// Highway's portable conversions truncate, and know neither infinity nor NaN.
HWY_INLINE Floats FromHalf(Shorts half) {
  const Words bits = hn::PromoteTo(kWords, half);
  const Words magnitude = hn::ShiftLeft<13>(bits & Word(0x7FFF));
  const Words finite =
      hn::BitCast(kWords, hn::BitCast(kFloats, magnitude) * hn::Set(kFloats, 0x1p112f));
  const Words result =
      hn::IfThenElse(magnitude < Word(0x7C00 << 13), finite, magnitude | Word(0x7F800000));
  return hn::BitCast(kFloats, result | hn::ShiftLeft<16>(bits & Word(0x8000)));
}

HWY_INLINE Shorts ToHalf(Floats x) {
  const Floats a = hn::Abs(x);
  const Words magnitude = hn::BitCast(kWords, a);
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const Words subnormal = hn::BitCast(kWords, a + hn::Set(kFloats, 0.5f)) - Word(0x3F000000);
  const Words odd = hn::ShiftRight<13>(magnitude) & Word(1);
  const Words normal = hn::ShiftRight<13>(magnitude - Word(112 << 23) + Word(0xFFF) + odd);
  Words result = hn::IfThenElse(magnitude < Word(113 << 23), subnormal, normal);
  result =
      hn::IfThenElse(magnitude > Word(0x7F800000), Word(0x7E00), hn::Min(result, Word(0x7C00)));
  return Narrow(result | (hn::ShiftRight<16>(hn::BitCast(kWords, x)) & Word(0x8000)));
}

#else

constexpr hn::Rebind<hwy::float16_t, FloatTag> kHalves;

HWY_INLINE Floats FromHalf(Shorts half) {
  return hn::PromoteTo(kFloats, hn::BitCast(kHalves, half));
}

HWY_INLINE Shorts ToHalf(Floats x) { return hn::BitCast(kShorts, hn::DemoteTo(kHalves, x)); }

#endif

HWY_INLINE Floats FromBfloat16(Shorts bits) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, bits)));
}

HWY_INLINE Shorts ToBfloat16(Floats x) {
  const Words bits = hn::BitCast(kWords, x);
  const Words high = hn::ShiftRight<16>(bits);
  const Words rounded = hn::ShiftRight<16>(bits + Word(0x7FFF) + (high & Word(1)));
  return Narrow(hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(x)), high | Word(0x40), rounded));
}

template <auto kConvert, typename From, typename To>
HWY_INLINE void ConvertRun(const From* input, To* output, size_t count) {
  const hn::Rebind<From, FloatTag> from;
  const hn::Rebind<To, FloatTag> to;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(kConvert(hn::LoadU(from, input + i)), to, output + i);
  }
  if (i == count) return;
  From padded[kLanes] = {};
  To results[kLanes];
  std::memcpy(padded, input + i, (count - i) * sizeof(From));
  hn::StoreU(kConvert(hn::LoadU(from, padded)), to, results);
  std::memcpy(output + i, results, (count - i) * sizeof(To));
}

void WidenHalves(const uint16_t* input, float* output, size_t count) {
  ConvertRun<FromHalf>(input, output, count);
}
void NarrowToHalves(const float* input, uint16_t* output, size_t count) {
  ConvertRun<ToHalf>(input, output, count);
}
void WidenBfloat16s(const uint16_t* input, float* output, size_t count) {
  ConvertRun<FromBfloat16>(input, output, count);
}
void NarrowToBfloat16s(const float* input, uint16_t* output, size_t count) {
  ConvertRun<ToBfloat16>(input, output, count);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(WidenHalves);
HWY_EXPORT(NarrowToHalves);
HWY_EXPORT(WidenBfloat16s);
HWY_EXPORT(NarrowToBfloat16s);

void HalfToFloat(const uint16_t* input, float* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(WidenHalves)(input, output, count);
}
void FloatToHalf(const float* input, uint16_t* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(NarrowToHalves)(input, output, count);
}
void Bfloat16ToFloat(const uint16_t* input, float* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(WidenBfloat16s)(input, output, count);
}
void FloatToBfloat16(const float* input, uint16_t* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(NarrowToBfloat16s)(input, output, count);
}

}  // namespace runnel::internal::simd
#endif
