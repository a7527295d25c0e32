#include "runnel/simd/image/warp.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/warp.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE FloatVector All(float x) { return hn::Set(kFloatTag, x); }

// Moves positions that are outside an axis of `size` pixels to where their values come from.
HWY_INLINE FloatVector Fold(FloatVector x, float size, WarpFill fill) {
  if (fill == WarpFill::kConstant) return x;
  const FloatVector zero = All(0), one = All(1), length = All(size), last = All(size - 1);
  FloatVector below = x, above = x;
  if (fill == WarpFill::kReflect && size > 1) {
    const FloatVector period = length + length;
    const FloatVector rest = x - period * hn::Trunc(x / period);
    below = hn::IfThenElse(rest < hn::Neg(length), rest + period, hn::Neg(rest) - one);
    above = hn::IfThenElse(rest >= length, period - rest - one, rest);
  } else if (fill == WarpFill::kWrap && size > 1) {
    const FloatVector turns = hn::Trunc(x / last);
    below = x + length * (one - turns);
    above = x - length * turns;
  }
  return AtLeast(AtMost(hn::IfThenElse(x < zero, below, hn::IfThenElse(x > last, above, x)), last),
                 zero);
}

HWY_INLINE void Place(const Warp& warp, FloatVector scaled, FloatVector divisor, float size,
                      WarpedAxis& axis, size_t at) {
  const FloatVector x = Fold(scaled / divisor, size, warp.fill);
  // With the float below a half, the sum reaches the next integer just where rounding does.
  const FloatVector whole =
      warp.rounds ? hn::Trunc(x + hn::CopySign(All(0x1.fffffep-2f), x)) : hn::Floor(x);
  const auto is_somewhere = hn::AndNot(divisor == All(0), hn::IsFinite(x));
  const FloatVector pixel = hn::IfThenElse(is_somewhere, AtLeast(AtMost(whole, All(size)), All(-2)),
                                           All(WarpedAxis::kNowhere));
  const hn::ScalableTag<int32_t> integers;
  hn::StoreU(hn::ConvertTo(integers, pixel), integers, axis.pixel + at);
  hn::StoreU(whole + All(1) - x, kFloatTag, axis.weight + at);
  hn::StoreU(x - whole, kFloatTag, axis.next_weight + at);
}

void PlacePixels(const Warp& warp, int32_t y, int32_t x, size_t count, WarpedAxis& rows,
                 WarpedAxis& columns) {
  const float* const m = warp.matrix;
  const auto row = static_cast<float>(y);
  for (size_t i = 0; i < count; i += hn::Lanes(kFloatTag)) {
    const FloatVector column = hn::Iota(kFloatTag, 0) + All(static_cast<float>(x + i));
    const FloatVector divisor = hn::MulAdd(All(m[6]), column, All(m[7] * row)) + All(1);
    Place(warp, hn::MulAdd(All(m[0]), column, All(m[1] * row)) + All(m[2]), divisor, warp.width,
          columns, i);
    Place(warp, hn::MulAdd(All(m[3]), column, All(m[4] * row)) + All(m[5]), divisor, warp.height,
          rows, i);
  }
}

// kChannels is 0 where only the image tells.
template <typename T, int64_t kChannels = 0>
void Interpolate(FilledImage image, const WarpedAxis& rows, const WarpedAxis& columns,
                 int64_t count, void* output) {
  const int64_t channels = kChannels > 0 ? kChannels : image.channels;
  image.pixel_bytes = channels * sizeof(T);
  auto* __restrict results = static_cast<float*>(output);
  for (int64_t i = 0; i < count; ++i, results += channels) {
    const int32_t y = rows.pixel[i], x = columns.pixel[i];
    if (y == WarpedAxis::kNowhere || x == WarpedAxis::kNowhere) [[unlikely]] {
      std::copy_n(reinterpret_cast<const T*>(image.fill), channels, results);
      continue;
    }
    const float left = columns.weight[i], right = columns.next_weight[i];
    const float upper = rows.weight[i], lower = rows.next_weight[i];
    const char* const corners[] = {image.At(y, x), image.At(y, x + 1), image.At(y + 1, x),
                                   image.At(y + 1, x + 1)};
#pragma GCC unroll 3
    for (int64_t k = 0; k < channels; ++k) {
      const auto value = [&](int corner) {
        return static_cast<float>(reinterpret_cast<const T*>(corners[corner])[k]);
      };
      const float top = std::fma(right, value(1), left * value(0));
      const float bottom = std::fma(right, value(3), left * value(2));
      results[k] = std::fma(upper, top, lower * bottom);
    }
  }
}

SampleLoop PickInterpolation(Lane type, int64_t channels) {
  switch (type) {
    case Lane::kDouble:
      return Interpolate<double>;
    case Lane::kUint8:
      return Interpolate<uint8_t>;
    case Lane::kInt32:
      return Interpolate<int32_t>;
    case Lane::kInt64:
      return Interpolate<int64_t>;
    default:
      return channels == 3 ? Interpolate<float, 3> : Interpolate<float>;
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PlacePixels);
HWY_EXPORT(PickInterpolation);

SampleLoop InterpolationLoop(Lane type, int64_t channels) {
  return HWY_DYNAMIC_DISPATCH(PickInterpolation)(type, channels);
}

void WarpPixels(const Warp& warp, int32_t y, int32_t x, size_t count, WarpedAxis& rows,
                WarpedAxis& columns) {
  HWY_DYNAMIC_DISPATCH(PlacePixels)(warp, y, x, count, rows, columns);
}

}  // namespace runnel::internal::simd
#endif
