#include "runnel/simd/image/boxes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/boxes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE FloatVector SharedLength(const float* lows, const float* highs, float low, float high) {
  const FloatVector length = AtMost(hn::Set(kFloatTag, high), hn::LoadU(kFloatTag, highs)) -
                             AtLeast(hn::Set(kFloatTag, low), hn::LoadU(kFloatTag, lows));
  return hn::IfThenElseZero(length > hn::Zero(kFloatTag), length);
}

// With the vector of the group's boxes from `i` on.
HWY_INLINE FloatVector Overlaps(const Box& box, const BoxGroup& group, size_t i) {
  const FloatVector common = SharedLength(group.top + i, group.bottom + i, box.top, box.bottom) *
                             SharedLength(group.left + i, group.right + i, box.left, box.right);
  const FloatVector both = hn::Set(kFloatTag, box.area) + hn::LoadU(kFloatTag, group.area + i);
  return hn::IfThenElseZero(common > hn::Zero(kFloatTag), common / (both - common));
}

void StoreOverlaps(const Box& box, const BoxGroup& group, float* overlaps) {
  for (size_t i = 0; i < BoxGroup::kSize; i += hn::Lanes(kFloatTag)) {
    hn::StoreU(Overlaps(box, group, i), kFloatTag, overlaps + i);
  }
}

bool FindOverlap(const Box& box, const BoxGroup* groups, size_t count, float threshold) {
  while (count-- > 0) {
    for (size_t i = 0; i < BoxGroup::kSize; i += hn::Lanes(kFloatTag)) {
      const auto exceeds = Overlaps(box, groups[count], i) > hn::Set(kFloatTag, threshold);
      if (!hn::AllFalse(kFloatTag, exceeds)) return true;
    }
  }
  return false;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(StoreOverlaps);
HWY_EXPORT(FindOverlap);

void MeasureOverlaps(const Box& box, const BoxGroup& group, float* overlaps) {
  HWY_DYNAMIC_DISPATCH(StoreOverlaps)(box, group, overlaps);
}

bool AnyOverlapExceeds(const Box& box, const BoxGroup* groups, size_t count, float threshold) {
  return HWY_DYNAMIC_DISPATCH(FindOverlap)(box, groups, count, threshold);
}

}  // namespace runnel::internal::simd
#endif
