#include "runnel/simd/sequences/alignments.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/sequences/alignments.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

void AlignmentSums(const double* from, ptrdiff_t back, const double* stay, const double* skip,
                   size_t count, double* to) {
  const hn::ScalableTag<double> d;
  // A term this much smaller than the greatest adds nothing, and its power is not yet subnormal.
  const auto negligible = hn::Set(d, -100), lowest = hn::Set(d, hwy::LowestValue<double>());
  for (size_t at = 0; at < count; at += hn::MaxLanes(d)) {
    const FirstLanes<double> lanes(std::min(hn::MaxLanes(d), count - at));
    const auto a = lanes.Read(from + at) + lanes.Read(stay + at), b = lanes.Read(from + at - back);
    const auto c = lanes.Read(from + at - 2 * back) + lanes.Read(skip + at);
    const auto higher = math::Maximum(a, b), lower = math::AtMost(a, b);
    const auto top = math::Maximum(higher, c), other = math::AtMost(higher, c);
    const auto share = [&](auto x) RUNNEL_VECTOR_LAMBDA {
      return math::ExpOfNonPositive(math::AtLeast(x - math::AtLeast(top, lowest), negligible));
    };
    lanes.Write(top + math::LogOfOrdinary(hn::Set(d, 1) + share(lower) + share(other)), to + at);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(AlignmentSums);

void SumAlignments(const double* from, ptrdiff_t back, const double* stay, const double* skip,
                   size_t count, double* to) {
  HWY_DYNAMIC_DISPATCH(AlignmentSums)(from, back, stay, skip, count, to);
}

}  // namespace runnel::internal::simd
#endif
