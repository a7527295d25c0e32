// Loads and stores of fewer floats than a vector holds, which touch no memory beyond them.

#if defined(RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#undef RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#else
#define RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
#endif

#include <algorithm>
#include <cstddef>

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr bool kHasMaskedAccess = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Floats LoadFloats(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void StoreFloats(Floats x, float* to) { hn::StoreU(x, kFloats, to); }

HWY_INLINE Bundle<Floats> LoadBundle(const float* from) {
  return {LoadFloats(from), LoadFloats(from + kLanes), LoadFloats(from + 2 * kLanes),
          LoadFloats(from + 3 * kLanes)};
}
HWY_INLINE void StoreBundle(Bundle<Floats> x, float* to) {
  StoreFloats(x.v0, to);
  StoreFloats(x.v1, to + kLanes);
  StoreFloats(x.v2, to + 2 * kLanes);
  StoreFloats(x.v3, to + 3 * kLanes);
}

// The lanes from `count` on, which is at most all, are those of `rest`.
template <typename T>
HWY_INLINE VectorOf<T> LoadFirst(const T* from, size_t count, VectorOf<T> rest) {
  constexpr hn::ScalableTag<T> d;
  if constexpr (kHasMaskedAccess) {
    const auto first = hn::FirstN(d, count);
    return hn::IfThenElse(first, hn::MaskedLoad(first, d, from), rest);
  }
  T lanes[hn::MaxLanes(d)];
  hn::StoreU(rest, d, lanes);
  std::copy_n(from, std::min(count, hn::MaxLanes(d)), lanes);
  return hn::LoadU(d, lanes);
}

template <typename T>
HWY_INLINE void StoreFirst(VectorOf<T> x, T* to, size_t count) {
  constexpr hn::ScalableTag<T> d;
  if constexpr (kHasMaskedAccess) return hn::BlendedStore(x, hn::FirstN(d, count), d, to);
  T lanes[hn::MaxLanes(d)];
  hn::StoreU(x, d, lanes);
  std::copy_n(lanes, std::min(count, hn::MaxLanes(d)), to);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_PARTIAL_VECTOR_INL_H_
