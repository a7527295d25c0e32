#include "runnel/simd/reduction/normalize.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/normalize.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// Each stage of a row waits for a sum across lanes, some 20 cycles. Taking a few rows through one
// stage before the next lets those waits overlap, as long as the rows stay in L1.
constexpr size_t kGroupRows = 4;
constexpr size_t kGroupColumns = 1024;
// A running sum is set aside after this many floats, so that its rounding errors stay few.
constexpr size_t kSumBlock = 64 * kLanes;

// A row is a body of whole vectors and one last vector, which overlaps the body rather than being
// partial wherever the row is long enough. It is read first and written last.
class RowLayout {
 public:
  HWY_INLINE explicit RowLayout(size_t columns)
      : columns_(columns),
        body_((columns - 1) / kLanes * kLanes),
        fresh_(columns < kLanes ? hn::FirstN(kFloats, columns)
                                : hn::Not(hn::FirstN(kFloats, body_ + kLanes - columns))) {}

  HWY_INLINE size_t body() const { return body_; }

  // Lanes beyond the row repeat its first element.
  HWY_INLINE Floats LoadLast(const float* row) const {
    if (columns_ < kLanes) return LoadFirst(row, columns_, Splat(*row));
    return LoadFloats(row + columns_ - kLanes);
  }
  HWY_INLINE void StoreLast(Floats last, float* row) const {
    if (columns_ < kLanes) return StoreFirst(last, row, columns_);
    StoreFloats(last, row + columns_ - kLanes);
  }

  // `last`, with zeros in the lanes that repeat other elements.
  HWY_INLINE Floats Fresh(Floats last) const { return hn::IfThenElseZero(fresh_, last); }

  // In every lane, the sum of `last` and of term(x, i) for the vectors and bundles x of the body,
  // which start at column i.
  template <typename Term>
  HWY_INLINE Floats Sum(const float* row, Floats last, Term term) const {
    Floats total = Fresh(last);
    size_t i = 0;
    while (i + 4 * kLanes <= body_) {
      Floats block = Splat(0);
      for (const size_t end = std::min(body_, i + kSumBlock); i + 4 * kLanes <= end;
           i += 4 * kLanes) {
        const Bundle<Floats> x = term(LoadBundle(row + i), i);
        block += (x.v0 + x.v1) + (x.v2 + x.v3);
      }
      total += block;
    }
    for (; i < body_; i += kLanes) total += term(LoadFloats(row + i), i);
    return hn::SumOfLanes(kFloats, total);
  }

  // May overlook a NaN.
  HWY_INLINE Floats Max(const float* row, Floats last) const {
    size_t i = 0;
    for (; i + 4 * kLanes <= body_; i += 4 * kLanes) {
      const Bundle<Floats> x = LoadBundle(row + i);
      last = hn::Max(last, hn::Max(hn::Max(x.v0, x.v1), hn::Max(x.v2, x.v3)));
    }
    for (; i < body_; i += kLanes) last = hn::Max(last, LoadFloats(row + i));
    return hn::MaxOfLanes(kFloats, last);
  }

 private:
  size_t columns_;
  size_t body_;
  hn::Mask<hn::ScalableTag<float>> fresh_;  // The last vector's lanes that the body lacks.
};

// The terms of sums. They are not lambdas, to which GCC does not pass on the target.
struct Element {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t) const {
    return x;
  }
};
struct SquaredDeviation {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t) const {
    return (x - mean) * (x - mean);
  }
  Floats mean;
};
template <bool kStore>
struct Exponential {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t i) const {
    const V e = ExpOfNonPositive(x - max);
    if constexpr (kStore && kIsBundle<V>) StoreBundle(e, output + i);
    if constexpr (kStore && !kIsBundle<V>) StoreFloats(e, output + i);
    return e;
  }
  Floats max;
  float* output;
};

template <size_t kRows>
HWY_INLINE void SoftmaxGroup(const RowLayout& layout, const float* input, float* output,
                             size_t columns) {
  Floats last[kRows], max[kRows], scale[kRows];
  for (size_t r = 0; r < kRows; ++r) {
    last[r] = layout.LoadLast(input + r * columns);
    max[r] = layout.Max(input + r * columns, last[r]);
  }
  for (size_t r = 0; r < kRows; ++r) {
    last[r] = ExpOfNonPositive(last[r] - max[r]);
    scale[r] = Splat(1) / layout.Sum(input + r * columns, last[r],
                                     Exponential<true>{max[r], output + r * columns});
  }
  for (size_t r = 0; r < kRows; ++r) {
    float* row = output + r * columns;
    const Floats factor = scale[r];
#pragma GCC unroll 4
    for (size_t i = 0, body = layout.body(); i < body; i += kLanes) {
      StoreFloats(LoadFloats(row + i) * factor, row + i);
    }
    layout.StoreLast(last[r] * factor, row);
  }
}

// Rows of one or two vectors stay in registers, and take so few instructions that they overlap.
template <bool kHasBody>
HWY_NOINLINE void SoftmaxShortRows(const float* input, float* output, size_t rows, size_t columns) {
  const RowLayout layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    Floats last = layout.LoadLast(input);
    Floats first = kHasBody ? LoadFloats(input) : last;
    const Floats max = hn::MaxOfLanes(kFloats, kHasBody ? hn::Max(first, last) : last);
    first = ExpOfNonPositive(first - max);
    last = ExpOfNonPositive(last - max);
    const Floats fresh = layout.Fresh(last);
    const Floats sum = hn::SumOfLanes(kFloats, kHasBody ? first + fresh : fresh);
    if constexpr (kHasBody) StoreFloats(first / sum, output);
    layout.StoreLast(last / sum, output);
  }
}

HWY_NOINLINE void SoftmaxLongRows(const float* input, float* output, size_t rows, size_t columns) {
  const RowLayout layout(columns);
  size_t r = 0;
  for (; columns <= kGroupColumns && r + kGroupRows <= rows; r += kGroupRows) {
    SoftmaxGroup<kGroupRows>(layout, input + r * columns, output + r * columns, columns);
  }
  for (; r < rows; ++r) SoftmaxGroup<1>(layout, input + r * columns, output + r * columns, columns);
}

void SoftmaxRows(const float* input, float* output, size_t rows, size_t columns) {
  if (columns <= kLanes) return SoftmaxShortRows<false>(input, output, rows, columns);
  if (columns <= 2 * kLanes) return SoftmaxShortRows<true>(input, output, rows, columns);
  SoftmaxLongRows(input, output, rows, columns);
}

void LogSoftmaxRows(const float* input, float* output, size_t rows, size_t columns) {
  const RowLayout layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const Floats last = layout.LoadLast(input);
    const Floats max = layout.Max(input, last);
    const Floats log_sum =
        math::Log(layout.Sum(input, ExpOfNonPositive(last - max), Exponential<false>{max}));
    for (size_t i = 0; i < layout.body(); i += kLanes) {
      StoreFloats(LoadFloats(input + i) - max - log_sum, output + i);
    }
    layout.StoreLast(last - max - log_sum, output);
  }
}

void LayerNormRows(const float* input, const float* scale, const float* offset, float epsilon,
                   float* output, size_t rows, size_t columns) {
  const RowLayout layout(columns);
  const Floats count = Splat(static_cast<float>(columns));
  const Floats last_scale = layout.LoadLast(scale);
  const Floats last_offset = layout.LoadLast(offset);
  const size_t group = columns <= kGroupColumns ? kGroupRows : 1;
  for (size_t first = 0; first < rows; first += group) {
    const size_t size = std::min(group, rows - first);
    Floats last[kGroupRows], means[kGroupRows], factors[kGroupRows];
    for (size_t r = 0; r < size; ++r) {
      last[r] = layout.LoadLast(input + r * columns);
      means[r] = layout.Sum(input + r * columns, last[r], Element()) / count;
    }
    for (size_t r = 0; r < size; ++r) {
      const SquaredDeviation square{means[r]};
      const Floats variance = layout.Sum(input + r * columns, square(last[r], 0), square) / count;
      factors[r] = Splat(1) / hn::Sqrt(variance + Splat(epsilon));
    }
    for (size_t r = 0; r < size; ++r, input += columns, output += columns) {
      const Floats mean = means[r];
      const Floats factor = factors[r];
#pragma GCC unroll 2
      for (size_t i = 0, body = layout.body(); i < body; i += kLanes) {
        const Floats x = (LoadFloats(input + i) - mean) * factor;
        StoreFloats(hn::MulAdd(x, LoadFloats(scale + i), LoadFloats(offset + i)), output + i);
      }
      layout.StoreLast(hn::MulAdd((last[r] - mean) * factor, last_scale, last_offset), output);
    }
  }
}

void StandardizeByColumn(const float* input, const Standardization& by, float* output, size_t rows,
                         size_t columns) {
  const RowLayout layout(columns);
  const auto [mean, scale, offset] = by;
  const Floats last_mean = layout.LoadLast(mean);
  const Floats last_scale = layout.LoadLast(scale);
  const Floats last_offset = layout.LoadLast(offset);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const Floats last = layout.LoadLast(input);
    for (size_t i = 0; i < layout.body(); i += kLanes) {
      const Floats x = LoadFloats(input + i) - LoadFloats(mean + i);
      StoreFloats(hn::MulAdd(x, LoadFloats(scale + i), LoadFloats(offset + i)), output + i);
    }
    layout.StoreLast(hn::MulAdd(last - last_mean, last_scale, last_offset), output);
  }
}

void StandardizeByRow(const float* input, const Standardization& by, float* output, size_t rows,
                      size_t columns) {
  const RowLayout layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const Floats mean = Splat(by.mean[r]);
    const Floats scale = Splat(by.scale[r]);
    const Floats offset = Splat(by.offset[r]);
    const Floats last = layout.LoadLast(input);
    for (size_t i = 0; i < layout.body(); i += kLanes) {
      StoreFloats(hn::MulAdd(LoadFloats(input + i) - mean, scale, offset), output + i);
    }
    layout.StoreLast(hn::MulAdd(last - mean, scale, offset), output);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(SoftmaxRows);
HWY_EXPORT(LogSoftmaxRows);
HWY_EXPORT(LayerNormRows);
HWY_EXPORT(StandardizeByColumn);
HWY_EXPORT(StandardizeByRow);

void Softmax(const float* input, float* output, size_t rows, size_t columns) {
  HWY_DYNAMIC_DISPATCH(SoftmaxRows)(input, output, rows, columns);
}

void LogSoftmax(const float* input, float* output, size_t rows, size_t columns) {
  HWY_DYNAMIC_DISPATCH(LogSoftmaxRows)(input, output, rows, columns);
}

void LayerNorm(const float* input, const float* scale, const float* offset, float epsilon,
               float* output, size_t rows, size_t columns) {
  HWY_DYNAMIC_DISPATCH(LayerNormRows)(input, scale, offset, epsilon, output, rows, columns);
}

void StandardizeColumns(const float* input, const Standardization& by, float* output, size_t rows,
                        size_t columns) {
  HWY_DYNAMIC_DISPATCH(StandardizeByColumn)(input, by, output, rows, columns);
}

void StandardizeRows(const float* input, const Standardization& by, float* output, size_t rows,
                     size_t columns) {
  HWY_DYNAMIC_DISPATCH(StandardizeByRow)(input, by, output, rows, columns);
}

}  // namespace runnel::internal::simd
#endif
