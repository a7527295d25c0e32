#include "runnel/simd/attention/score_loops.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/attention/score_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"
#include "runnel/simd/reduction/row_layout-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace rows;

template <typename T>
HWY_INLINE Bundle<VectorOf<T>> FourRows(const T* first, size_t width) {
  return {VectorAt(first), VectorAt(first + width), VectorAt(first + 2 * width),
          VectorAt(first + 3 * width)};
}

template <typename T>
HWY_INLINE void ScaleColumn(T* first, size_t rows, size_t width, VectorOf<T> factor) {
  for (size_t i = 0; i < rows; ++i) Put(VectorAt(first + i * width) * factor, first + i * width);
}

// A maximum may overlook a NaN, but the sum does not.
template <typename T>
void Weigh(void* all_scores, size_t keys, const RunningSoftmax& softmax, size_t result_rows) {
  using V = VectorOf<T>;
  const size_t width = softmax.width;
  for (size_t lane = 0; lane < width; lane += kLanesOf<T>) {
    T* const scores = static_cast<T*>(all_scores) + lane;
    T* const maximum = static_cast<T*>(softmax.maxima) + lane;
    T* const sum = static_cast<T*>(softmax.sums) + lane;
    const V before = VectorAt(maximum);
    V max = before;
    size_t key = 0;
    for (; key + 4 <= keys; key += 4) {
      const Bundle<V> x = FourRows(scores + key * width, width);
      max = hn::Max(hn::Max(hn::Max(x.v0, x.v1), hn::Max(x.v2, x.v3)), max);
    }
    for (; key < keys; ++key) max = hn::Max(VectorAt(scores + key * width), max);

    V total = Filled(T{0});
    for (key = 0; key + 4 <= keys; key += 4) {
      T* const at = scores + key * width;
      const Bundle<V> e = math::ExpOfNonPositive(FourRows(at, width) - max);
      Put(e.v0, at), Put(e.v1, at + width), Put(e.v2, at + 2 * width), Put(e.v3, at + 3 * width);
      total += (e.v0 + e.v1) + (e.v2 + e.v3);
    }
    for (; key < keys; ++key) {
      const V e = math::ExpOfNonPositive(VectorAt(scores + key * width) - max);
      Put(e, scores + key * width);
      total += e;
    }

    const V factor = math::ExpOfNonPositive(before - max);
    Put(max, maximum);
    Put(hn::MulAdd(VectorAt(sum), factor, total), sum);
    if (hn::AllTrue(hn::ScalableTag<T>(), hn::Eq(before, max))) continue;
    ScaleColumn(static_cast<T*>(softmax.results) + lane, result_rows, width, factor);
  }
}

template <typename T>
void Normalize(const RunningSoftmax& softmax, size_t result_rows) {
  for (size_t lane = 0; lane < softmax.width; lane += kLanesOf<T>) {
    ScaleColumn(static_cast<T*>(softmax.results) + lane, result_rows, softmax.width,
                Filled(T{1}) / VectorAt(static_cast<const T*>(softmax.sums) + lane));
  }
}

template <typename T>
void Scale(const void* from, double factor, void* to, size_t count) {
  const hn::ScalableTag<T> d;
  const VectorOf<T> by = Filled(static_cast<T>(factor));
  ForEachVector(d, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    StoreSome(LoadSome(d, static_cast<const T*>(from) + at, lanes) * by, d,
              static_cast<T*>(to) + at, lanes);
  });
}

template <typename T>
void AddTerms(const void* terms, double sign, void* all_scores, size_t count) {
  T* const scores = static_cast<T*>(all_scores);
  const VectorOf<T> by = Filled(static_cast<T>(sign));
  for (size_t i = 0; i < count; i += kLanesOf<T>)
    Put(hn::MulAdd(VectorAt(static_cast<const T*>(terms) + i), by, VectorAt(scores + i)),
        scores + i);
}

template <typename T>
void Fill(const uint8_t* flags, double fill, bool replaces, void* all_scores, size_t count) {
  using D = hn::ScalableTag<T>;
  T* const scores = static_cast<T*>(all_scores);
  const VectorOf<T> with = Filled(static_cast<T>(fill));
  for (size_t i = 0; i < count; i += kLanesOf<T>) {
    const auto integers =
        hn::PromoteTo(hn::Rebind<int32_t, D>(), hn::LoadU(hn::Rebind<uint8_t, D>(), flags + i));
    VectorOf<T> flag;
    if constexpr (std::is_same_v<T, float>) {
      flag = hn::ConvertTo(D(), integers);
    } else {
      flag = hn::PromoteTo(D(), integers);
    }
    const VectorOf<T> x = VectorAt(scores + i);
    Put(hn::IfThenElse(hn::Eq(flag, hn::Zero(D())), replaces ? with : x + with, x), scores + i);
  }
}

template <typename T>
ValueRange RangeOf(const void* matrix, size_t rows, size_t columns, size_t stride) {
  const hn::ScalableTag<T> d;
  const T* row = static_cast<const T*>(matrix);
  VectorOf<T> low = Filled(*row), high = low;
  auto is_nan = hn::FirstN(d, 0);
  for (; rows > 0; --rows, row += stride) {
    ForEachVector(d, columns, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
      const VectorOf<T> x = LoadSome(d, row + at, lanes);
      low = hn::Min(low, x);
      high = hn::Max(high, x);
      if constexpr (std::is_floating_point_v<T>) is_nan = hn::Or(is_nan, hn::IsNaN(x));
    });
  }
  if (!hn::AllFalse(d, is_nan)) return {-INFINITY, INFINITY};
  return {static_cast<double>(MinInHalves(d, low)), static_cast<double>(MaxInHalves(d, high))};
}

template <typename T>
constexpr ScoreLoops kLoops = {&Weigh<T>, &Normalize<T>, &Scale<T>,        &AddTerms<T>,
                               &Fill<T>,  &RangeOf<T>,   &RangeOf<uint8_t>};

const ScoreLoops* PickScoreLoops(Element element) {
  return element == Element::kFloat ? &kLoops<float> : &kLoops<double>;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickScoreLoops);

const ScoreLoops& ScoreLoops::For(Element element) {
  return *HWY_DYNAMIC_DISPATCH(PickScoreLoops)(element);
}

}  // namespace runnel::internal::simd
#endif
