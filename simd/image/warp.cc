#include "runnel/simd/image/warp.h"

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
    const FloatVector divisor = All(m[6]) * column + All(m[7] * row) + All(1);
    Place(warp, All(m[0]) * column + All(m[1] * row) + All(m[2]), divisor, warp.width, columns, i);
    Place(warp, All(m[3]) * column + All(m[4] * row) + All(m[5]), divisor, warp.height, rows, i);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PlacePixels);

void WarpPixels(const Warp& warp, int32_t y, int32_t x, size_t count, WarpedAxis& rows,
                WarpedAxis& columns) {
  HWY_DYNAMIC_DISPATCH(PlacePixels)(warp, y, x, count, rows, columns);
}

}  // namespace runnel::internal::simd
#endif
