#include "runnel/simd/fourier/loops.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/fourier/loops.cc"
#include "hwy/foreach_target.h"
// Each target includes these again.
#include "hwy/highway.h"
#include "runnel/simd/fourier/complex_vector-inl.h"
#include "runnel/simd/fourier/stages-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::fourier {
namespace {

template <typename T>
constexpr int64_t kLanes = ComplexVector<T>::kCount;
// From one point of a bundle to the next.
template <typename T>
constexpr int64_t kStep = 2 * kLanes<T>;

// These two move a tile of `points` points of `count` rows. Missing rows repeat the last one.
template <bool kIsWhole, typename T>
HWY_INLINE void GatherTile(const T* from, int64_t row_step, int64_t count, int64_t points, T* to) {
  using V = ComplexVector<T>;
  V tile[kLanes<T>];
#pragma GCC unroll 8
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i > 0 && (kIsWhole || i < count)) Advance(from, row_step);
    tile[i] = kIsWhole ? V::Read(from) : V::ReadFirst(from, points);
  }
  V::Transpose(tile);
#pragma GCC unroll 8
  for (int i = 0; i < kLanes<T>; ++i) {
    if (kIsWhole || i < points) tile[i].Write(to + i * kStep<T>);
  }
}

template <bool kIsWhole, typename T>
HWY_INLINE void ScatterTile(const T* from, int64_t count, int64_t points, const T* factors, T* to,
                            int64_t at, int64_t row_step) {
  using V = ComplexVector<T>;
  V tile[kLanes<T>];
#pragma GCC unroll 8
  for (int i = 0; i < kLanes<T>; ++i) {
    tile[i] = V::Read(from + (kIsWhole || i < points ? i : 0) * kStep<T>);
  }
  V::Transpose(tile);
#pragma GCC unroll 8
  for (int i = 0; i < kLanes<T>; ++i, at += row_step) {
    if constexpr (kIsWhole) {
      (factors ? Times(tile[i], V::Read(factors + at)) : tile[i]).Write(to + at);
    } else if (i < count) {
      (factors ? Times(tile[i], V::ReadFirst(factors + at, points)) : tile[i])
          .WriteFirst(to + at, points);
    }
  }
}

template <typename T>
HWY_NOINLINE void Gather(Lines<const T> from, int64_t count, int64_t length, T* bundle) {
  if (from.point_step != 2) {
    for (int64_t i = 0; i < length; ++i) {
      ComplexVector<T>::ReadFirst(from.data + i * from.point_step, count)
          .Write(bundle + i * kStep<T>);
    }
    return;
  }
  int64_t i = 0;
  for (; count == kLanes<T> && i + kLanes<T> <= length; i += kLanes<T>) {
    GatherTile<true>(from.data + 2 * i, from.line_step, count, 0, bundle + i * kStep<T>);
  }
  for (; i < length; i += kLanes<T>) {
    GatherTile<false>(from.data + 2 * i, from.line_step, count, std::min(kLanes<T>, length - i),
                      bundle + i * kStep<T>);
  }
}

template <typename T>
HWY_NOINLINE void Scatter(const T* bundle, int64_t count, int64_t length, const T* factors,
                          Lines<T> to) {
  if (to.point_step != 2) {
    for (int64_t i = 0; i < length; ++i) {
      ComplexVector<T>::Read(bundle + i * kStep<T>).WriteFirst(to.data + i * to.point_step, count);
    }
    return;
  }
  int64_t i = 0;
  for (; count == kLanes<T> && i + kLanes<T> <= length; i += kLanes<T>) {
    ScatterTile<true>(bundle + i * kStep<T>, count, 0, factors, to.data, 2 * i, to.line_step);
  }
  for (; i < length; i += kLanes<T>) {
    ScatterTile<false>(bundle + i * kStep<T>, count, std::min(kLanes<T>, length - i), factors,
                       to.data, 2 * i, to.line_step);
  }
}

// Columns that fill a vector are a bundle as they lie, so the stages read and write them there.
template <typename T>
void Transform(std::span<const Stage<T>> stages, Lines<const T> from, Lines<T> to, int64_t count,
               const T* factors, T* work) {
  const int64_t length = stages[0].radix * stages[0].groups;
  for (int64_t line = 0; line < count; line += kLanes<T>) {
    const int64_t lines = std::min(kLanes<T>, count - line);
    const bool is_full = lines == kLanes<T>;
    const bool writes_directly = is_full && !factors && (to.line_step == 2 || kLanes<T> == 1);
    T* next = work;
    T* spare = work + length * kStep<T>;
    const T* source = from.line(line);
    int64_t step = from.point_step;
    if (!is_full || (from.line_step != 2 && kLanes<T> > 1)) {
      Gather(from.From(line), lines, length, spare);
      source = spare;
      step = kStep<T>;
    }
    for (const Stage<T>& stage : stages.first(stages.size() - writes_directly)) {
      StageFor(stage)(stage, source, step, next, kStep<T>);
      source = next;
      step = kStep<T>;
      std::swap(next, spare);
    }
    if (writes_directly) {
      StageFor(stages.back())(stages.back(), source, step, to.line(line), to.point_step);
    } else {
      Scatter(source, lines, length, factors ? factors + line * to.line_step : nullptr,
              to.From(line));
    }
  }
}

template <typename T>
void Multiply(const T* a, bool conjugate, const T* b, int64_t count, T* to) {
  using V = ComplexVector<T>;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const V x = V::Read(a + 2 * i);
    Times(conjugate ? x.Conjugate() : x, V::Read(b + 2 * i)).Write(to + 2 * i);
  }
  if (i == count) return;
  const V x = V::ReadFirst(a + 2 * i, count - i);
  Times(conjugate ? x.Conjugate() : x, V::ReadFirst(b + 2 * i, count - i))
      .WriteFirst(to + 2 * i, count - i);
}

// The last vector overlaps the one before it.
template <typename V, typename T>
HWY_INLINE void UntangleWith(const T* from, const T* factors, int64_t n, int64_t begin, int64_t end,
                             T* to) {
  alignas(16) static constexpr T kHalves[] = {0.5, 0.5};
  for (int64_t next = begin; next < end; next += V::kCount) {
    const int64_t k = std::min(next, end - V::kCount), mirrored = n - k - (V::kCount - 1);
    const V a = V::Read(from + 2 * k), b = V::Read(from + 2 * mirrored).Reversed().Conjugate();
    const V even = (a + b) * V::Repeat(kHalves), odd = Times(a - b, V::Read(factors + 2 * k));
    (even + odd).Write(to + 2 * k);
    (even - odd).Conjugate().Reversed().Write(to + 2 * mirrored);
  }
}

template <typename T>
void Untangle(const T* from, const T* factors, int64_t n, int64_t begin, int64_t end, T* to) {
  if (end - begin < kLanes<T>) return UntangleWith<OneComplex<T>>(from, factors, n, begin, end, to);
  UntangleWith<ComplexVector<T>>(from, factors, n, begin, end, to);
}

template <typename T>
constexpr FourierLoops<T> kLoops = {kLanes<T>, kLargestEvenRadix, &Transform<T>, &Multiply<T>,
                                    &Untangle<T>};

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE::fourier

namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

const FourierLoops<float>* FloatLoops() { return &fourier::kLoops<float>; }
const FourierLoops<double>* DoubleLoops() { return &fourier::kLoops<double>; }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FloatLoops);
HWY_EXPORT(DoubleLoops);

template <>
const FourierLoops<float>& FourierLoops<float>::Get() {
  return *HWY_DYNAMIC_DISPATCH(FloatLoops)();
}
template <>
const FourierLoops<double>& FourierLoops<double>::Get() {
  return *HWY_DYNAMIC_DISPATCH(DoubleLoops)();
}

}  // namespace runnel::internal::simd
#endif
