// Walking the rows of a dense matrix of floats or doubles, a vector or a bundle at a time.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_ROW_LAYOUT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ROW_LAYOUT_INL_H_
#undef RUNNEL_SIMD_ROW_LAYOUT_INL_H_
#else
#define RUNNEL_SIMD_ROW_LAYOUT_INL_H_
#endif

#include <algorithm>
#include <cstddef>

#include "hwy/highway.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::rows {

namespace hn = hwy::HWY_NAMESPACE;
using math::Bundle;

// Each stage of a row waits for a sum across lanes, some 20 cycles. Taking a few rows through one
// stage before the next lets those waits overlap, as long as the rows stay in L1.
inline constexpr size_t kGroupRows = 4;
inline constexpr size_t kGroupRowBytes = 4096;

template <typename T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;
template <typename T>
inline constexpr size_t kLanesOf = hn::MaxLanes(hn::ScalableTag<T>());

template <typename T>
HWY_INLINE VectorOf<T> Filled(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}
template <typename T>
HWY_INLINE VectorOf<T> VectorAt(const T* from) {
  return hn::LoadU(hn::ScalableTag<T>(), from);
}
template <typename T>
HWY_INLINE Bundle<VectorOf<T>> BundleAt(const T* from) {
  constexpr size_t kLanes = kLanesOf<T>;
  return {VectorAt(from), VectorAt(from + kLanes), VectorAt(from + 2 * kLanes),
          VectorAt(from + 3 * kLanes)};
}
template <typename T>
HWY_INLINE void Put(VectorOf<T> x, T* to) {
  hn::StoreU(x, hn::ScalableTag<T>(), to);
}
template <typename T>
HWY_INLINE void Put(Bundle<VectorOf<T>> x, T* to) {
  Put(x.v0, to);
  Put(x.v1, to + kLanesOf<T>);
  Put(x.v2, to + 2 * kLanesOf<T>);
  Put(x.v3, to + 3 * kLanesOf<T>);
}

// Adds the upper half of the lanes to the lower half, until one is left.
template <typename D>
HWY_INLINE hn::TFromD<D> SumInHalves(D, hn::Vec<D> x) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return SumInHalves(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
#endif
  return hn::GetLane(x);
}

// Highway's MaxOfLanes starts from the lowest finite number on its portable target, and so
// is wrong for a row of -infinity.
template <typename D>
HWY_INLINE hn::TFromD<D> MaxInHalves(D, hn::Vec<D> x) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return MaxInHalves(half, hn::Max(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
#endif
  return hn::GetLane(x);
}

template <typename D>
HWY_INLINE hn::TFromD<D> MinInHalves(D, hn::Vec<D> x) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return MinInHalves(half, hn::Min(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
#endif
  return hn::GetLane(x);
}

// A row is a body of whole vectors and one last vector, which overlaps the body rather than being
// partial wherever the row is long enough. It is read first and written last.
template <typename T>
class RowLayout {
 public:
  using D = hn::ScalableTag<T>;
  using V = VectorOf<T>;
  static constexpr size_t kLanes = kLanesOf<T>;

  HWY_INLINE explicit RowLayout(size_t columns)
      : columns_(columns),
        body_((columns - 1) / kLanes * kLanes),
        fresh_(columns < kLanes ? hn::FirstN(D(), columns)
                                : hn::Not(hn::FirstN(D(), body_ + kLanes - columns))) {}

  HWY_INLINE size_t body() const { return body_; }

  // Lanes beyond the row repeat its first element.
  HWY_INLINE V LoadLast(const T* row) const {
    if (columns_ >= kLanes) return VectorAt(row + columns_ - kLanes);
    if constexpr (kHasMasks)
      return hn::IfThenElse(fresh_, hn::MaskedLoad(fresh_, D(), row), Filled(*row));
    T lanes[kLanes];
    for (size_t i = 0; i < kLanes; ++i) lanes[i] = row[i < columns_ ? i : 0];
    return VectorAt(lanes);
  }
  HWY_INLINE void StoreLast(V last, T* row) const {
    if (columns_ >= kLanes) return Put(last, row + columns_ - kLanes);
    if constexpr (kHasMasks) return hn::BlendedStore(last, fresh_, D(), row);
    T lanes[kLanes];
    Put(last, lanes);
    std::copy_n(lanes, columns_, row);
  }

  // `last`, with zeros in the lanes that repeat other elements.
  HWY_INLINE V Fresh(V last) const { return hn::IfThenElseZero(fresh_, last); }

  // In every lane, the sum of `last` and of term(x, i) for the vectors and bundles x of the body,
  // which start at column i. A term is not a lambda, to which GCC does not pass on the target.
  template <typename Term>
  HWY_INLINE V Sum(const T* row, V last, Term term) const {
    // A running sum is set aside after this many elements, so that its rounding errors stay few.
    constexpr size_t kSumBlock = 64 * kLanes;
    V total = Fresh(last);
    size_t i = 0;
    while (i + 4 * kLanes <= body_) {
      V block = hn::Zero(D());
      for (const size_t end = std::min(body_, i + kSumBlock); i + 4 * kLanes <= end;
           i += 4 * kLanes) {
        const Bundle<V> x = term(BundleAt(row + i), i);
        block += (x.v0 + x.v1) + (x.v2 + x.v3);
      }
      total += block;
    }
    for (; i < body_; i += kLanes) total += term(VectorAt(row + i), i);
    return Filled(SumInHalves(D(), total));
  }

  // May overlook a NaN.
  HWY_INLINE V Max(const T* row, V last) const {
    size_t i = 0;
    for (; i + 4 * kLanes <= body_; i += 4 * kLanes) {
      const Bundle<V> x = BundleAt(row + i);
      last = hn::Max(last, hn::Max(hn::Max(x.v0, x.v1), hn::Max(x.v2, x.v3)));
    }
    for (; i < body_; i += kLanes) last = hn::Max(last, VectorAt(row + i));
    return Filled(MaxInHalves(D(), last));
  }

 private:
  static constexpr bool kHasMasks = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

  size_t columns_;
  size_t body_;
  hn::Mask<D> fresh_;  // The last vector's lanes that the body lacks.
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE::rows
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ROW_LAYOUT_INL_H_
