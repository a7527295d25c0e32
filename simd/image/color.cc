#include "runnel/simd/image/color.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/color.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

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

// A channel that lies `share` of the way from the least to the greatest.
template <typename D, typename V>
HWY_INLINE V Between(D d, V share, V least, V greatest) {
  const V inner = least + share * (greatest - least);
  return hn::IfThenElse(share >= hn::Set(d, 1), greatest,
                        hn::IfThenElse(share <= hn::Zero(d), least, inner));
}

// Hues are in sixths of a turn here, and `shift` is from 0 to 6.
HWY_INLINE void TurnHue(const float* input, float shift, float* output) {
  const hn::ScalableTag<float> d;
  const auto zero = hn::Zero(d), two = hn::Set(d, 2), four = hn::Set(d, 4), six = hn::Set(d, 6);
  auto r = zero, g = zero, b = zero;
  hn::LoadInterleaved3(d, input, r, g, b);
  const auto most = AtLeast(AtLeast(r, g), b), least = AtMost(AtMost(r, g), b);
  const auto is_red = r == most, is_green = g == most;
  const auto lean = hn::IfThenElse(is_red, g - b, hn::IfThenElse(is_green, b - r, r - g));
  const auto centre = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, two, four));
  auto hue = hn::IfThenZeroElse(most == least, centre + lean / (most - least)) + hn::Set(d, shift);
  hue = hn::IfThenElse(hue < zero, hue + six, hn::IfThenElse(hue >= six, hue - six, hue));
  hn::StoreInterleaved3(Between(d, hn::Abs(hue - hn::Set(d, 3)) - hn::Set(d, 1), least, most),
                        Between(d, two - hn::Abs(hue - two), least, most),
                        Between(d, two - hn::Abs(hue - four), least, most), d, output);
}

// With the hue and the value fixed, each channel's distance from the greatest follows the
// saturation.
HWY_INLINE void Saturate(const float* input, float scale, float* output) {
  const hn::ScalableTag<float> d;
  const auto zero = hn::Zero(d);
  auto r = zero, g = zero, b = zero;
  hn::LoadInterleaved3(d, input, r, g, b);
  const auto value = AtLeast(AtLeast(r, g), b);
  const auto range = value - AtMost(AtMost(r, g), b);
  const auto scaled = hn::IfThenElseZero(value > zero, range / value) * hn::Set(d, scale);
  const auto chroma = hn::IfThenElseZero(scaled > zero, AtMost(scaled, hn::Set(d, 1))) * value;
  const auto ratio = hn::IfThenElseZero(range > zero, chroma / range);
  hn::StoreInterleaved3(value - (value - r) * ratio, value - (value - g) * ratio,
                        value - (value - b) * ratio, d, output);
}

enum class Change { kToHsv, kToRgb, kHue, kSaturation };

template <typename T>
HWY_NOINLINE void ChangeVectors(Change change, float amount, const T* input, size_t count,
                                T* output) {
  for (size_t i = 0; i < count; i += 3 * hn::MaxLanes(hn::ScalableTag<T>())) {
    if (change == Change::kToHsv) {
      ToHsv(input + i, output + i);
    } else if (change == Change::kToRgb) {
      ToRgb(input + i, output + i);
    } else if constexpr (std::is_same_v<T, float>) {
      change == Change::kHue ? TurnHue(input + i, amount, output + i)
                             : Saturate(input + i, amount, output + i);
    }
  }
}

template <typename T>
void ChangePixels(Change change, float amount, const T* input, size_t pixels, T* output) {
  constexpr size_t kBlock = 3 * hn::MaxLanes(hn::ScalableTag<T>());
  const size_t rest = 3 * pixels % kBlock, whole = 3 * pixels - rest;
  ChangeVectors(change, amount, input, whole, output);
  if (rest == 0) return;
  T last[kBlock] = {};
  std::copy_n(input + whole, rest, last);
  ChangeVectors(change, amount, last, kBlock, last);
  std::copy_n(last, rest, output + whole);
}

template <typename T>
void Convert(ColorSpace to, const T* input, size_t pixels, T* output) {
  ChangePixels(to == ColorSpace::kHsv ? Change::kToHsv : Change::kToRgb, 0, input, pixels, output);
}

void ChangeHue(const float* input, size_t pixels, float delta, float* output) {
  ChangePixels(Change::kHue, 6 * (delta - std::floor(delta)), input, pixels, output);
}

void ChangeSaturation(const float* input, size_t pixels, float scale, float* output) {
  ChangePixels(Change::kSaturation, scale, input, pixels, output);
}

void ChangeContrast(const float* input, size_t count, const Contrast& contrast, float* output) {
  const hn::ScalableTag<float> d;
  const float* const means = contrast.means;
  const auto factor = hn::Set(d, contrast.factor), low = hn::Set(d, contrast.low),
             high = hn::Set(d, contrast.high);
  for (size_t at = 0; at < count; at += contrast.period) {
    ForEachVector(d, std::min(contrast.period, count - at),
                  [&](size_t i, size_t lanes) RUNNEL_VECTOR_LAMBDA {
                    const auto mean = LoadSome(d, means + i, lanes);
                    const auto scaled = (LoadSome(d, input + at + i, lanes) - mean) * factor + mean;
                    StoreSome(AtLeast(AtMost(scaled, high), low), d, output + at + i, lanes);
                  });
  }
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
HWY_EXPORT(ChangeHue);
HWY_EXPORT(ChangeSaturation);
HWY_EXPORT(ChangeContrast);

void ShiftHue(const float* input, size_t pixels, float delta, float* output) {
  HWY_DYNAMIC_DISPATCH(ChangeHue)(input, pixels, delta, output);
}

void ScaleSaturation(const float* input, size_t pixels, float scale, float* output) {
  HWY_DYNAMIC_DISPATCH(ChangeSaturation)(input, pixels, scale, output);
}

void ScaleContrast(const float* input, size_t count, const Contrast& contrast, float* output) {
  HWY_DYNAMIC_DISPATCH(ChangeContrast)(input, count, contrast, output);
}

template <typename T>
void ConvertColors(ColorSpace to, const T* input, size_t pixels, T* output) {
  std::get<decltype(&ConvertColors<T>)> (*HWY_DYNAMIC_DISPATCH(ColorLoops)())(to, input, pixels,
                                                                              output);
}

template void ConvertColors(ColorSpace, const float*, size_t, float*);
template void ConvertColors(ColorSpace, const double*, size_t, double*);

}  // namespace runnel::internal::simd
#endif
