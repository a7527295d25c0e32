// The decaying values that optimisers keep.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_RUNNING_MEAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_RUNNING_MEAN_INL_H_
#undef RUNNEL_SIMD_RUNNING_MEAN_INL_H_
#else
#define RUNNEL_SIMD_RUNNING_MEAN_INL_H_
#endif

#include <limits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Where gradients stay 0, a decaying value would settle on a subnormal number, and on x86 every
// later product with it would take a microcode assist of over 100 cycles.
template <typename D, typename V>
HWY_INLINE V StoreFlushed(D d, V x, hn::TFromD<D>* to) {
  const V smallest = hn::Set(d, std::numeric_limits<hn::TFromD<D>>::min());
  x = hn::IfThenElse(hn::Abs(x) < smallest, hn::And(x, hn::SignBit(d)), x);
  hn::StoreU(x, d, to);
  return x;
}

// Moves a running mean toward `x` by `weight`.
template <typename D, typename V>
HWY_INLINE V Track(D d, V x, V weight, hn::TFromD<D>* mean) {
  const V old = hn::LoadU(d, mean);
  return StoreFlushed(d, old + (x - old) * weight, mean);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_RUNNING_MEAN_INL_H_
