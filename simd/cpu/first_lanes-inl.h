// Loads and stores of the first lanes of a vector of any type, which touch no memory beyond them.

#if defined(RUNNEL_SIMD_FIRST_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_FIRST_LANES_INL_H_
#undef RUNNEL_SIMD_FIRST_LANES_INL_H_
#else
#define RUNNEL_SIMD_FIRST_LANES_INL_H_
#endif

#include <cstddef>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Made once outside a loop, it keeps its mask in a register. The lanes have 4 or 8 bytes.
template <typename T>
class FirstLanes {
 public:
  using Tag = hn::ScalableTag<T>;
  static constexpr size_t kLanes = hn::MaxLanes(Tag());

  // `count` is at most kLanes.
  HWY_INLINE explicit FirstLanes(size_t count) : count_(count), mask_(hn::FirstN(Tag(), count)) {}

  // The other lanes are zero.
  HWY_INLINE hn::Vec<Tag> Read(const T* from) const {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::MaskedLoad(mask_, Tag(), from);
#else
    if (count_ == kLanes) return hn::LoadU(Tag(), from);
    T lanes[kLanes];
    for (size_t i = 0; i < kLanes; ++i) lanes[i] = i < count_ ? from[i] : T{0};
    return hn::LoadU(Tag(), lanes);
#endif
  }

  HWY_INLINE void Write(hn::Vec<Tag> x, T* to) const {
#if HWY_TARGET == HWY_AVX3
    hn::BlendedStore(x, mask_, Tag(), to);
#else
    // AVX2 has a masked store too, but on AMD's cores it takes longer than these.
    if (count_ == kLanes) return hn::StoreU(x, Tag(), to);
    T lanes[kLanes];
    hn::StoreU(x, Tag(), lanes);
    _Pragma("GCC unroll 8") for (size_t i = 0; i + 1 < kLanes; ++i) {
      if (i < count_) to[i] = lanes[i];
    }
#endif
  }

 private:
  size_t count_;
  hn::Mask<Tag> mask_;
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_FIRST_LANES_INL_H_
