#include "runnel/simd/elementwise/convert.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/convert.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/elementwise/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
constexpr size_t kLanes = hn::MaxLanes(FloatTag());

template <auto kConvert, typename From, typename To>
HWY_INLINE void ConvertRun(const From* input, To* output, size_t count) {
  const hn::Rebind<From, FloatTag> from;
  const hn::Rebind<To, FloatTag> to;
  size_t i = 0;
#pragma GCC unroll 4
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
  ConvertRun<math::FromHalf>(input, output, count);
}
void NarrowToHalves(const float* input, uint16_t* output, size_t count) {
  ConvertRun<math::ToHalf>(input, output, count);
}
void WidenBfloat16s(const uint16_t* input, float* output, size_t count) {
  ConvertRun<math::FromBfloat16>(input, output, count);
}
void NarrowToBfloat16s(const float* input, uint16_t* output, size_t count) {
  ConvertRun<math::ToBfloat16>(input, output, count);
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
