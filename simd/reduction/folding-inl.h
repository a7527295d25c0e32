// The arithmetic of each fold, on the vectors of simd/cpu/lanes-inl.h.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_FOLDING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_FOLDING_INL_H_
#undef RUNNEL_SIMD_FOLDING_INL_H_
#else
#define RUNNEL_SIMD_FOLDING_INL_H_
#endif

#include <cstddef>
#include <type_traits>

#include "hwy/highway.h"
#include "runnel/simd/cpu/lanes-inl.h"
#include "runnel/simd/reduction/reduce.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::lanes {

// Elements become terms, a few terms are combined into a part, and the parts into a total.
template <Fold kFold, typename T>
struct Folding {
  using Element = T;
  using Total = FoldTotal<kFold, T>;
  using Part = std::conditional_t<std::is_floating_point_v<T>, T, Total>;

  static constexpr Fold kKind = kFold;
  static constexpr Total kIdentity = FoldIdentity<Total>(kFold);

  template <typename V>
  static HWY_INLINE V Multiply(V a, V b) {
    // C++ would promote a narrow number to a signed int, which may overflow.
    if constexpr (std::is_integral_v<V>) return static_cast<V>(1u * a * b);
    return static_cast<V>(a * b);
  }

  template <typename V>
  static HWY_INLINE V Term(const T* from) {
    const V x = Read<V>(from);
    if constexpr (kFold == Fold::kSumOfSquares) return Multiply(x, x);
    return x;
  }

  // An extreme is NaN if either operand is.
  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (kFold == Fold::kProduct) {
      return Multiply(a, b);
    } else if constexpr (kFold == Fold::kMax || kFold == Fold::kMin) {
      const V extreme = Extreme < kFold == Fold::kMax > (a, b);
      // NOLINTNEXTLINE(misc-redundant-expression): std::isnan takes no vectors.
      if constexpr (std::is_floating_point_v<T>) return b != b ? b : extreme;
      return extreme;
    } else {
      return static_cast<V>(a + b);
    }
  }
};

// The totals of kCount columns. They take two registers where they are wider than the parts.
template <typename F, size_t kCount>
struct Totals {
  using Total = typename F::Total;
  using Parts = Vector<typename F::Part, kCount>;
  static constexpr bool kIsSplit = kCount > 1 && sizeof(Total) > sizeof(typename F::Part);
  static constexpr size_t kEach = kIsSplit ? kCount / 2 : kCount;
  using V = Vector<Total, kEach>;

  static HWY_INLINE Totals Empty() { return {Repeat<V>(F::kIdentity), Repeat<V>(F::kIdentity)}; }
  static HWY_INLINE Totals At(const Total* from) {
    return {Read<V>(from), Read<V>(from + kCount - kEach)};
  }

  HWY_INLINE void Add(Parts x) {
    low = F::Combine(low, Convert<V>(x));
    if constexpr (kIsSplit) high = F::Combine(high, Convert<V, kEach>(x));
  }
  HWY_INLINE void WriteTo(Total* to) const {
    Write(low, to);
    if constexpr (kIsSplit) Write(high, to + kEach);
  }
  HWY_INLINE Total Merged() const { return FoldLanes<F>(kIsSplit ? F::Combine(low, high) : low); }

  V low;
  V high;
};

// Returns pick.operator()<F>() for the Folding that does a fold on a type. Folds that give the same
// bits share one.
template <typename Pick>
auto ForFolding(Fold fold, Lane type, Pick pick) {
  return ForRealLane(type, [&]<typename T>() {
    using enum Fold;
    if (fold == kMax) return pick.template operator()<Folding<kMax, T>>();
    if (fold == kMin) return pick.template operator()<Folding<kMin, T>>();
    if (fold == kProduct) return pick.template operator()<Folding<kProduct, Wrapping<T>>>();
    if (fold == kSumOfSquares)
      return pick.template operator()<Folding<kSumOfSquares, Wrapping<T>>>();
    if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(uint64_t)) {
      if (fold == kWideSum) return pick.template operator()<Folding<kWideSum, T>>();
    }
    return pick.template operator()<Folding<kSum, Wrapping<T>>>();
  });
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::lanes
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_FOLDING_INL_H_
