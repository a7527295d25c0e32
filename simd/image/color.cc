#include "runnel/simd/image/color.h"

#include <algorithm>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/color.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each converts one vector of pixels.

template <typename T>
HWY_INLINE void ToHsv(const T* input, T* output) {
  const hn::ScalableTag<T> d;
  const auto zero = hn::Zero(d), one = hn::Set(d, 1);
  auto r = zero, g = zero, b = zero;
  hn::LoadInterleaved3(d, input, r, g, b);
  const auto value = AtLeast(AtLeast(r, g), b);
  const auto range = value - AtMost(AtMost(r, g), b);
  const auto sixth = one / range * hn::Set(d, T{1} / 6);
  const auto unless_red = hn::IfThenElse(g == value, sixth * (b - r) + hn::Set(d, T{2} / 6),
                                         sixth * (r - g) + hn::Set(d, T{4} / 6));
  const auto hue = hn::IfThenElse(r == value, sixth * (g - b), unless_red);
  hn::StoreInterleaved3(
      hn::IfThenElseZero(range > zero, hn::IfThenElse(hue < zero, hue + one, hue)),
      hn::IfThenElseZero(value > zero, range / value), value, d, output);
}

template <typename D, typename V>
HWY_INLINE V Channel(D d, V share, V saturation, V value) {
  const V one = hn::Set(d, 1);
  return (one - saturation + saturation * AtMost(AtLeast(share, hn::Zero(d)), one)) * value;
}

template <typename T>
HWY_INLINE void ToRgb(const T* input, T* output) {
  const hn::ScalableTag<T> d;
  const auto two = hn::Set(d, 2);
  auto hue = two, saturation = two, value = two;
  hn::LoadInterleaved3(d, input, hue, saturation, value);
  const auto sector = hue * hn::Set(d, 6);
  hn::StoreInterleaved3(
      Channel(d, hn::Abs(sector - hn::Set(d, 3)) - hn::Set(d, 1), saturation, value),
      Channel(d, two - hn::Abs(sector - two), saturation, value),
      Channel(d, two - hn::Abs(sector - hn::Set(d, 4)), saturation, value), d, output);
}

template <typename T>
HWY_NOINLINE void ConvertVectors(ColorSpace to, const T* input, size_t count, T* output) {
  for (size_t i = 0; i < count; i += 3 * hn::MaxLanes(hn::ScalableTag<T>())) {
    to == ColorSpace::kHsv ? ToHsv(input + i, output + i) : ToRgb(input + i, output + i);
  }
}

template <typename T>
void Convert(ColorSpace to, const T* input, size_t pixels, T* output) {
  constexpr size_t kBlock = 3 * hn::MaxLanes(hn::ScalableTag<T>());
  const size_t rest = 3 * pixels % kBlock, whole = 3 * pixels - rest;
  ConvertVectors(to, input, whole, output);
  if (rest == 0) return;
  T last[kBlock] = {};
  std::copy_n(input + whole, rest, last);
  ConvertVectors(to, last, kBlock, last);
  std::copy_n(last, rest, output + whole);
}

const auto* ColorLoops() {
  static constexpr std::tuple kLoops = {&Convert<float>, &Convert<double>};
  return &kLoops;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ColorLoops);

template <typename T>
void ConvertColors(ColorSpace to, const T* input, size_t pixels, T* output) {
  std::get<decltype(&ConvertColors<T>)> (*HWY_DYNAMIC_DISPATCH(ColorLoops)())(to, input, pixels,
                                                                              output);
}

template void ConvertColors(ColorSpace, const float*, size_t, float*);
template void ConvertColors(ColorSpace, const double*, size_t, double*);

}  // namespace runnel::internal::simd
#endif
