#include "runnel/simd/reduction/clip_gradient.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/clip_gradient.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void RouteGradient(const float* gradient, const float* x, const ClipRanges ranges, size_t count,
                   float* result, double* below, double* above) {
  const hn::ScalableTag<float> d;
  ForEachVector(d, count, [&](size_t i, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto g = LoadSome(d, gradient + i, lanes), value = LoadSome(d, x + i, lanes);
    const auto low = LoadSome(d, ranges.low + i, lanes), high = LoadSome(d, ranges.high + i, lanes);
    const auto clips = LoadSome(d, ranges.passes_all + i, lanes) == hn::Zero(d);
    const auto nothing = g * hn::Zero(d);
    const auto within = hn::IfThenElse(hn::And(value >= low, value <= high), g, nothing);
    StoreSome(hn::IfThenElse(clips, within, g), d, result + i, lanes);
    if (below == nullptr) return;
    AddAsDoubles(hn::IfThenElseZero(clips, hn::IfThenElse(value < low, g, nothing)), d, below + i,
                 lanes);
    AddAsDoubles(hn::IfThenElseZero(clips, hn::IfThenElse(value > high, g, nothing)), d, above + i,
                 lanes);
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(RouteGradient);

void ClipGradient(const float* gradient, const float* x, const ClipRanges& ranges, size_t count,
                  float* result, double* below, double* above) {
  HWY_DYNAMIC_DISPATCH(RouteGradient)(gradient, x, ranges, count, result, below, above);
}

}  // namespace runnel::internal::simd
#endif
