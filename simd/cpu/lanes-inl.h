// The compiler's own vectors, for loops that are written once for every number type. Highway 1.0.3
// lacks many operations on integers of 8 and 64 bits, and most conversions; these vectors have all
// of C++'s operators in every type. A "vector" of one lane is a plain number, so the same template
// also handles what is left after the last whole vector.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_LANES_INL_H_
#undef RUNNEL_SIMD_LANES_INL_H_
#else
#define RUNNEL_SIMD_LANES_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::lanes {

namespace hn = hwy::HWY_NAMESPACE;

// Every CPU that the portable target runs on has vectors of this size.
inline constexpr size_t kNarrowBytes = 16;
inline constexpr size_t kWideBytes =
    std::max(kNarrowBytes, hn::MaxLanes(hn::ScalableTag<uint8_t>()));
template <typename T>
inline constexpr size_t kNarrow = kNarrowBytes / sizeof(T);
template <typename T>
inline constexpr size_t kWide = kWideBytes / sizeof(T);

template <typename T, size_t kCount>
struct VectorType {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
template <typename T>
struct VectorType<T, 1> {
  using Type = T;
};
template <typename T, size_t kCount = kWide<T>>
using Vector = typename VectorType<T, kCount>::Type;

template <typename V>
HWY_INLINE auto LaneAt(V x, [[maybe_unused]] size_t i) {
  if constexpr (std::is_arithmetic_v<V>) {
    return x;
  } else {
    return x[i];
  }
}
template <typename V>
using LaneOf = decltype(LaneAt(V(), 0));
template <typename V>
inline constexpr size_t kCountOf = sizeof(V) / sizeof(LaneOf<V>);

// Compilers turn each of these lists of lanes into an instruction or two.
template <typename To, size_t kFirst, typename V, size_t... kI>
HWY_INLINE To ListLanes(V x, std::index_sequence<kI...>) {
  return To{static_cast<LaneOf<To>>(LaneAt(x, kFirst + kI))...};
}
template <typename V, size_t... kI>
HWY_INLINE V ListIndices(std::index_sequence<kI...>) {
  return V{static_cast<LaneOf<V>>(kI)...};
}

// The lanes of `x` from kFirst on, each converted as static_cast does.
template <typename To, size_t kFirst = 0, typename V>
HWY_INLINE To Convert(V x) {
  if constexpr (std::is_same_v<To, V>) {
    return x;
  } else {
    return ListLanes<To, kFirst>(x, std::make_index_sequence<kCountOf<To>>());
  }
}

template <typename V>
HWY_INLINE V Repeat(LaneOf<V> value) {
  return static_cast<V>(value - V());
}

// 0, 1, 2 and so on.
template <typename V>
HWY_INLINE V Indices() {
  return ListIndices<V>(std::make_index_sequence<kCountOf<V>>());
}

// These two convert between the lanes' type and that of the memory, which need not be aligned.
template <typename V, typename T>
HWY_INLINE V Read(const T* from) {
  Vector<T, kCountOf<V>> x;
  std::memcpy(&x, from, sizeof(x));
  return Convert<V>(x);
}
template <typename V, typename T>
HWY_INLINE void Write(V x, T* to) {
  const auto converted = Convert<Vector<T, kCountOf<V>>>(x);
  std::memcpy(to, &converted, sizeof(converted));
}

// `a < b ? b : a` and `b < a ? b : a`. That is one instruction on x86, whose minimum and maximum
// give their second operand when in doubt, but GCC does not find it for floating-point vectors.
template <bool kLarger, typename V>
HWY_INLINE V Extreme(V a, V b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (std::is_floating_point_v<LaneOf<V>> && sizeof(V) >= kNarrowBytes) {
    const hn::Vec<hn::FixedTag<LaneOf<V>, kCountOf<V>>> x{a}, y{b};
    return (kLarger ? hn::Max(y, x) : hn::Min(y, x)).raw;
  }
#endif
  return kLarger ? (a < b ? b : a) : (b < a ? b : a);
}

// Combines the lanes of `x` pairwise with F::Combine.
template <typename F, typename V>
HWY_INLINE LaneOf<V> FoldLanes(V x) {
  if constexpr (kCountOf<V> == 1) {
    return x;
  } else {
    constexpr size_t kHalf = kCountOf<V> / 2;
    using Half = Vector<LaneOf<V>, kHalf>;
    Half halves[2];
    std::memcpy(halves, &x, sizeof(x));
    return FoldLanes<F>(F::Combine(halves[0], halves[1]));
  }
}

// A bit for each lane of a comparison of wide vectors, with that of the first lane lowest.
template <typename Mask>
HWY_INLINE uint64_t TrueLanes(Mask mask) {
  uint64_t bits = 0;
#if HWY_TARGET == HWY_SCALAR
  for (size_t i = 0; i < kCountOf<Mask>; ++i) bits |= static_cast<uint64_t>(mask[i] & 1) << i;
#else
  using D = hn::ScalableTag<hwy::SignedFromSize<sizeof(LaneOf<Mask>)>>;
  hn::StoreMaskBits(D(), hn::MaskFromVec(__builtin_bit_cast(hn::Vec<D>, mask)),
                    reinterpret_cast<uint8_t*>(&bits));
#endif
  return bits;
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::lanes
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_LANES_INL_H_
