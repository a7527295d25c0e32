// Loads and stores of the first lanes of a vector of any type, which touch no memory beyond them.

#if defined(RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#undef RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#else
#define RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#endif

#include <algorithm>
#include <cstddef>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// AVX2 has masked moves only for lanes of four and eight bytes.
template <typename T>
inline constexpr bool kMasksLanesOf =
    HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4);

// Made once outside a loop, it keeps its mask in a register.
template <typename T, typename Tag = hn::ScalableTag<T>>
class FirstLanes {
 public:
  static constexpr size_t kLanes = hn::MaxLanes(Tag());

  // `count` is at most kLanes.
  HWY_INLINE explicit FirstLanes(size_t count) : count_(count), mask_(hn::FirstN(Tag(), count)) {}

  // The other lanes are zero.
  HWY_INLINE hn::Vec<Tag> Read(const T* from) const {
    if constexpr (kMasksLanesOf<T>) return hn::MaskedLoad(mask_, Tag(), from);
    if (count_ == kLanes) return hn::LoadU(Tag(), from);
    T lanes[kLanes];
    for (size_t i = 0; i < kLanes; ++i) lanes[i] = i < count_ ? from[i] : T{0};
    return hn::LoadU(Tag(), lanes);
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

// The same for one use. `count` is not 0, and a vector or more means all of it.
template <typename D, typename T>
HWY_INLINE auto LoadSome(D d, const T* from, size_t count) {
  if (MaxLanes(D()) == 1 || count >= MaxLanes(D())) return LoadU(d, from);
  return FirstLanes<T, D>(count).Read(from);
}

template <typename V, typename D, typename T>
HWY_INLINE void StoreSome(V x, D d, T* to, size_t count) {
  if (MaxLanes(D()) == 1 || count >= MaxLanes(D())) return StoreU(x, d, to);
  FirstLanes<T, D>(count).Write(x, to);
}

// Adds the first `count` floats of `x`, which are at most all, to as many doubles.
template <typename V, typename D>
HWY_INLINE void AddAsDoubles(V x, D d, double* __restrict sums, size_t count) {
  float lanes[MaxLanes(D())];
  StoreU(x, d, lanes);
  for (size_t i = 0; i < count; ++i) sums[i] += lanes[i];
}

// Calls visit(at, lanes) for the whole vectors of `count` elements, and then for the rest. Where
// `visit` is inlined, the first loop has no masks.
template <typename D, typename Visit>
HWY_INLINE void ForEachVector(D, size_t count, Visit visit) {
  constexpr size_t kAll = MaxLanes(D());
  size_t at = 0;
  for (; at + kAll <= count; at += kAll) visit(at, kAll);
  if (kAll > 1 && at < count) visit(at, count % kAll);
}

// Follows the parameters of a lambda that works on vectors.
#ifndef RUNNEL_VECTOR_LAMBDA
#define RUNNEL_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))
#endif

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
