#include "runnel/simd/reduction/softmax.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "runnel/simd/reduction/short_runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/softmax.cc"
#include "hwy/foreach_target.h"
// Each target includes these again.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "runnel/simd/elementwise/vector_math-inl.h"
#include "runnel/simd/reduction/row_layout-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace rows;

// For a sum of weights, which is at least 1, or NaN.
template <typename T>
HWY_INLINE VectorOf<T> LogOfSum(VectorOf<T> sum) {
  if constexpr (std::is_same_v<T, float>) {
    return math::Log(sum);
  } else {
    return hn::IfThenElse(hn::IsNaN(sum), sum, hn::Log(hn::ScalableTag<T>(), sum));
  }
}

// While it computes, it fetches the rows that come next, so that the passes that only move data
// find them in the cache.
template <typename T, bool kStores>
struct Exponential {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t i) const {
    const V e = math::ExpOfNonPositive(x - max);
    if constexpr (kStores) Put(e, output + i);
#pragma GCC unroll 4
    for (size_t byte = 0; byte + 64 <= sizeof(V); byte += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(next + i * sizeof(T) + byte), 0, 2);
    }
    return e;
  }
  VectorOf<T> max;
  T* output;
  uintptr_t next;  // It may lie beyond the input.
};

template <typename T, size_t kRows>
HWY_INLINE void SoftmaxGroup(const RowLayout<T>& layout, const T* input, T* output,
                             size_t columns) {
  VectorOf<T> last[kRows], max[kRows], scale[kRows];
  for (size_t r = 0; r < kRows; ++r) {
    last[r] = layout.LoadLast(input + r * columns);
    max[r] = layout.Max(input + r * columns, last[r]);
  }
  for (size_t r = 0; r < kRows; ++r) {
    const T* row = input + r * columns;
    const uintptr_t next = reinterpret_cast<uintptr_t>(row) + kRows * columns * sizeof(T);
    last[r] = math::ExpOfNonPositive(last[r] - max[r]);
    scale[r] = Filled(T{1}) /
               layout.Sum(row, last[r], Exponential<T, true>{max[r], output + r * columns, next});
  }
  for (size_t r = 0; r < kRows; ++r) {
    T* row = output + r * columns;
    const VectorOf<T> factor = scale[r];
#pragma GCC unroll 4
    for (size_t i = 0, body = layout.body(); i < body; i += kLanesOf<T>)
      Put(VectorAt(row + i) * factor, row + i);
    layout.StoreLast(last[r] * factor, row);
  }
}

// Rows of one or two vectors stay in registers, and take so few instructions that they overlap.
template <typename T, bool kHasBody>
HWY_NOINLINE void SoftmaxShortRows(const T* input, T* output, size_t rows, size_t columns) {
  using V = VectorOf<T>;
  const hn::ScalableTag<T> d;
  const RowLayout<T> layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    V last = layout.LoadLast(input);
    V first = kHasBody ? VectorAt(input) : last;
    const V max = Filled(MaxInHalves(d, kHasBody ? hn::Max(first, last) : last));
    first = math::ExpOfNonPositive(first - max);
    last = math::ExpOfNonPositive(last - max);
    const V fresh = layout.Fresh(last);
    const V scale = Filled(1 / SumInHalves(d, kHasBody ? first + fresh : fresh));
    if constexpr (kHasBody) Put(first * scale, output);
    layout.StoreLast(last * scale, output);
  }
}

// Many rows of up to a vector are transposed, so that no lanes are wasted. Beyond 12 columns, that
// costs more than it saves.
template <typename T>
constexpr size_t kMaxTransposed = std::min<size_t>(kLanesOf<T>, 12);
template <typename T>
constexpr bool SuitsTransposing(size_t rows, size_t columns) {
  return kLanesOf<T> > 1 && columns <= kMaxTransposed<T> && rows >= 2 * kLanesOf<T>;
}

// Takes a bundle of transposed rows at a time. It adds in the order of SumInHalves, so a row gets
// the same bits as it does alone.
template <typename T, bool kLogarithm>
HWY_NOINLINE void SoftmaxColumns(const RunBlock& block, size_t length) {
  using B = Bundle<VectorOf<T>>;
  constexpr size_t kStrip = 4 * kLanesOf<T>;
  const size_t stride = block.stride;
  for (size_t first = 0; first < block.count; first += kStrip) {
    T* const strip = static_cast<T*>(block.columns) + first;
    if (block.count - first < kStrip) {
      for (size_t i = 0; i < length; ++i)
        std::fill(strip + i * stride + block.count - first, strip + i * stride + kStrip, T{0});
    }
    B max = BundleAt(strip);
    for (size_t i = 1; i < length; ++i) {
      const B x = BundleAt(strip + i * stride);
      max = {hn::Max(max.v0, x.v0), hn::Max(max.v1, x.v1), hn::Max(max.v2, x.v2),
             hn::Max(max.v3, x.v3)};
    }
    T sums[kMaxTransposed<T>][kStrip];
    for (size_t i = 0; i < length; ++i) {
      const B shifted = BundleAt(strip + i * stride) - max;
      const B e = math::ExpOfNonPositive(shifted);
      Put(e, sums[i]);
      Put(kLogarithm ? shifted : e, strip + i * stride);
    }
    for (size_t count = length, half = std::bit_ceil(length) / 2; half > 0;
         count = half, half /= 2) {
      for (size_t i = 0; i + half < count; ++i)
        Put(BundleAt(sums[i]) + BundleAt(sums[i + half]), sums[i]);
    }
    const B sum = BundleAt(sums[0]);
    if constexpr (kLogarithm) {
      const B log_sum = {LogOfSum<T>(sum.v0), LogOfSum<T>(sum.v1), LogOfSum<T>(sum.v2),
                         LogOfSum<T>(sum.v3)};
      for (size_t i = 0; i < length; ++i)
        Put(BundleAt(strip + i * stride) - log_sum, strip + i * stride);
    } else {
      const B scale = Filled(T{1}) / sum;
      for (size_t i = 0; i < length; ++i)
        Put(BundleAt(strip + i * stride) * scale, strip + i * stride);
    }
  }
}

template <typename T, bool kLogarithm>
HWY_NOINLINE void SoftmaxTransposed(const T* input, T* output, size_t rows, size_t columns) {
  ForEachRunBlock(input, rows, columns, sizeof(T), [&](const RunBlock& block) {
    SoftmaxColumns<T, kLogarithm>(block, columns);
    TransposeMatrix(sizeof(T), columns, block.count, block.columns, block.stride,
                    output + block.first * columns, columns);
  });
}

template <typename T>
HWY_NOINLINE void SoftmaxLongRows(const T* input, T* output, size_t rows, size_t columns) {
  const RowLayout<T> layout(columns);
  size_t r = 0;
  for (; columns * sizeof(T) <= kGroupRowBytes && r + kGroupRows <= rows; r += kGroupRows) {
    SoftmaxGroup<T, kGroupRows>(layout, input + r * columns, output + r * columns, columns);
  }
  for (; r < rows; ++r)
    SoftmaxGroup<T, 1>(layout, input + r * columns, output + r * columns, columns);
}

template <typename T>
void SoftmaxRows(const T* input, T* output, size_t rows, size_t columns) {
  if (SuitsTransposing<T>(rows, columns))
    return SoftmaxTransposed<T, false>(input, output, rows, columns);
  if (columns <= kLanesOf<T>) return SoftmaxShortRows<T, false>(input, output, rows, columns);
  if (columns <= 2 * kLanesOf<T>) return SoftmaxShortRows<T, true>(input, output, rows, columns);
  SoftmaxLongRows(input, output, rows, columns);
}

template <typename T>
void LogSoftmaxRows(const T* input, T* output, size_t rows, size_t columns) {
  using V = VectorOf<T>;
  if (SuitsTransposing<T>(rows, columns))
    return SoftmaxTransposed<T, true>(input, output, rows, columns);
  const RowLayout<T> layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const V last = layout.LoadLast(input);
    const V max = layout.Max(input, last);
    const Exponential<T, false> weight{max, nullptr, reinterpret_cast<uintptr_t>(input + columns)};
    const V log_sum = LogOfSum<T>(layout.Sum(input, math::ExpOfNonPositive(last - max), weight));
    for (size_t i = 0; i < layout.body(); i += kLanesOf<T>)
      Put(VectorAt(input + i) - max - log_sum, output + i);
    layout.StoreLast(last - max - log_sum, output);
  }
}

template <typename T>
T Weigh(const T* input, T max, T* output, size_t count) {
  const RowLayout<T> layout(count);
  const VectorOf<T> last = math::ExpOfNonPositive(layout.LoadLast(input) - Filled(max));
  const Exponential<T, true> weight{Filled(max), output,
                                    reinterpret_cast<uintptr_t>(input + count)};
  const T sum = hn::GetLane(layout.Sum(input, last, weight));
  layout.StoreLast(last, output);
  return sum;
}

template <typename T>
void Rescale(const T* input, T shift, T scale, T offset, T* output, size_t count) {
  const RowLayout<T> layout(count);
  const VectorOf<T> last = layout.LoadLast(input);
  for (size_t i = 0; i < layout.body(); i += kLanesOf<T>) {
    Put(hn::MulAdd(VectorAt(input + i) - Filled(shift), Filled(scale), Filled(offset)), output + i);
  }
  layout.StoreLast(hn::MulAdd(last - Filled(shift), Filled(scale), Filled(offset)), output);
}

template <typename T>
void ApplyLabels(const T* labels, T* logarithms, T* probabilities, size_t count) {
  size_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) {
    const VectorOf<T> label = VectorAt(labels + i);
    Put(VectorAt(logarithms + i) * label, logarithms + i);
    Put(VectorAt(probabilities + i) - label, probabilities + i);
  }
  for (; i < count; ++i) {
    logarithms[i] *= labels[i];
    probabilities[i] -= labels[i];
  }
}

template <typename T>
constexpr SoftmaxLoops<T> kLoops = {&SoftmaxRows<T>, &LogSoftmaxRows<T>, &Weigh<T>, &Rescale<T>,
                                    &ApplyLabels<T>};

const SoftmaxLoops<float>* PickFloatLoops() { return &kLoops<float>; }
const SoftmaxLoops<double>* PickDoubleLoops() { return &kLoops<double>; }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickFloatLoops);
HWY_EXPORT(PickDoubleLoops);

template <typename T>
const SoftmaxLoops<T>& SoftmaxLoops<T>::Get() {
  if constexpr (std::is_same_v<T, float>) {
    return *HWY_DYNAMIC_DISPATCH(PickFloatLoops)();
  } else {
    return *HWY_DYNAMIC_DISPATCH(PickDoubleLoops)();
  }
}

template struct SoftmaxLoops<float>;
template struct SoftmaxLoops<double>;

}  // namespace runnel::internal::simd
#endif
