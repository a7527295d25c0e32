// Loads and stores of the first `count` lanes of a vector of any type, which touch no memory beyond
// them. `count` is not 0, and a vector or more means all of it.

#if defined(RUNNEL_SIMD_SOME_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_SOME_LANES_INL_H_
#undef RUNNEL_SIMD_SOME_LANES_INL_H_
#else
#define RUNNEL_SIMD_SOME_LANES_INL_H_
#endif

#include <algorithm>
#include <cstddef>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

// AVX2 has masked moves only for lanes of four and eight bytes.
template <typename T>
inline constexpr bool kMasksLanesOf =
    HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4);

// The other lanes are zero.
template <typename D, typename T>
HWY_INLINE auto LoadSome(D d, const T* from, size_t count) {
  constexpr size_t kAll = MaxLanes(D());
  if (kAll == 1 || count >= kAll) return LoadU(d, from);
  if constexpr (kMasksLanesOf<T>) {
    return MaskedLoad(FirstN(d, count), d, from);
  } else {
    T lanes[kAll] = {};
    std::copy_n(from, count, lanes);
    return LoadU(d, lanes);
  }
}

template <typename V, typename D, typename T>
HWY_INLINE void StoreSome(V x, D d, T* to, size_t count) {
  constexpr size_t kAll = MaxLanes(D());
  if (kAll == 1 || count >= kAll) return StoreU(x, d, to);
  if constexpr (kMasksLanesOf<T>) {
    BlendedStore(x, FirstN(d, count), d, to);
  } else {
    T lanes[kAll];
    StoreU(x, d, lanes);
    std::copy_n(lanes, count, to);
  }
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

#endif  // RUNNEL_SIMD_SOME_LANES_INL_H_
