#include "runnel/simd/fourier/magnitudes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/fourier/magnitudes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's portable DemoteTo gives the largest float where the processors give infinity.
template <typename D>
HWY_INLINE auto Narrow(D d, hn::Vec<D> x) {
  const hn::Rebind<float, D> floats;
  if constexpr (HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128) {
    double wide[hn::MaxLanes(D())];
    float narrow[hn::MaxLanes(D())];
    hn::StoreU(x, d, wide);
    std::copy_n(wide, hn::MaxLanes(d), narrow);
    return hn::LoadU(floats, narrow);
  } else {
    return hn::DemoteTo(floats, x);
  }
}

template <typename D>
HWY_INLINE void PowerVector(D d, const double* from, bool root, float* to) {
  const hn::Rebind<float, D> floats;
  hn::Vec<D> x, y;
  hn::LoadInterleaved2(d, from, x, y);
  const auto power = Narrow(d, x * x + y * y);
  hn::StoreU(root ? hn::Sqrt(power) : power, floats, to);
}

constexpr hn::ScalableTag<double> kMany;
constexpr hn::CappedTag<double, 1> kOne;
constexpr size_t kLanes = hn::MaxLanes(kMany);

void PowerLoop(const double* from, size_t count, bool root, float* to) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) PowerVector(kMany, from + 2 * i, root, to + i);
  for (; i < count; ++i) PowerVector(kOne, from + 2 * i, root, to + i);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PowerLoop);

void Powers(const double* from, size_t count, bool root, float* to) {
  HWY_DYNAMIC_DISPATCH(PowerLoop)(from, count, root, to);
}

}  // namespace runnel::internal::simd
#endif
