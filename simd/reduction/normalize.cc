#include "runnel/simd/reduction/normalize.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/normalize.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/reduction/row_layout-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace rows;

struct Element {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t) const {
    return x;
  }
};
template <typename T>
struct SquaredDeviation {
  template <typename V>
  HWY_INLINE V operator()(V x, size_t) const {
    return (x - mean) * (x - mean);
  }
  VectorOf<T> mean;
};

template <typename T>
void LayerNormRows(const T* input, const T* scale, const T* offset, T epsilon, T* output,
                   size_t rows, size_t columns, bool centers) {
  const RowLayout<T> layout(columns);
  const VectorOf<T> count = Filled(static_cast<T>(columns));
  const VectorOf<T> last_scale = layout.LoadLast(scale);
  const VectorOf<T> last_offset = layout.LoadLast(offset);
  const size_t group = columns * sizeof(T) <= kGroupRowBytes ? kGroupRows : 1;
  for (size_t first = 0; first < rows; first += group) {
    const size_t size = std::min(group, rows - first);
    VectorOf<T> last[kGroupRows], means[kGroupRows], factors[kGroupRows];
    for (size_t r = 0; r < size; ++r) {
      last[r] = layout.LoadLast(input + r * columns);
      means[r] =
          centers ? layout.Sum(input + r * columns, last[r], Element()) / count : Filled(T{0});
    }
    for (size_t r = 0; r < size; ++r) {
      const SquaredDeviation<T> square{means[r]};
      const VectorOf<T> variance =
          layout.Sum(input + r * columns, square(last[r], 0), square) / count;
      factors[r] = Filled(T{1}) / hn::Sqrt(variance + Filled(epsilon));
    }
    for (size_t r = 0; r < size; ++r, input += columns, output += columns) {
      const VectorOf<T> mean = means[r];
      const VectorOf<T> factor = factors[r];
#pragma GCC unroll 2
      for (size_t i = 0, body = layout.body(); i < body; i += kLanesOf<T>) {
        const VectorOf<T> x = (VectorAt(input + i) - mean) * factor;
        Put(hn::MulAdd(x, VectorAt(scale + i), VectorAt(offset + i)), output + i);
      }
      layout.StoreLast(hn::MulAdd((last[r] - mean) * factor, last_scale, last_offset), output);
    }
  }
}

auto PickFloatLayerNorm() { return &LayerNormRows<float>; }
auto PickDoubleLayerNorm() { return &LayerNormRows<double>; }

void StandardizeByColumn(const float* input, const Standardization& by, float* output, size_t rows,
                         size_t columns) {
  const RowLayout<float> layout(columns);
  const auto [mean, scale, offset] = by;
  const VectorOf<float> last_mean = layout.LoadLast(mean);
  const VectorOf<float> last_scale = layout.LoadLast(scale);
  const VectorOf<float> last_offset = layout.LoadLast(offset);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const VectorOf<float> last = layout.LoadLast(input);
    for (size_t i = 0; i < layout.body(); i += kLanesOf<float>) {
      const VectorOf<float> x = VectorAt(input + i) - VectorAt(mean + i);
      Put(hn::MulAdd(x, VectorAt(scale + i), VectorAt(offset + i)), output + i);
    }
    layout.StoreLast(hn::MulAdd(last - last_mean, last_scale, last_offset), output);
  }
}

void StandardizeByRow(const float* input, const Standardization& by, float* output, size_t rows,
                      size_t columns) {
  const RowLayout<float> layout(columns);
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const VectorOf<float> mean = Filled(by.mean[r]);
    const VectorOf<float> scale = Filled(by.scale[r]);
    const VectorOf<float> offset = Filled(by.offset[r]);
    const VectorOf<float> last = layout.LoadLast(input);
    for (size_t i = 0; i < layout.body(); i += kLanesOf<float>) {
      Put(hn::MulAdd(VectorAt(input + i) - mean, scale, offset), output + i);
    }
    layout.StoreLast(hn::MulAdd(last - mean, scale, offset), output);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickFloatLayerNorm);
HWY_EXPORT(PickDoubleLayerNorm);
HWY_EXPORT(StandardizeByColumn);
HWY_EXPORT(StandardizeByRow);

void LayerNorm(const float* input, const float* scale, const float* offset, float epsilon,
               float* output, size_t rows, size_t columns, bool centers) {
  HWY_DYNAMIC_DISPATCH(PickFloatLayerNorm)()(input, scale, offset, epsilon, output, rows, columns,
                                             centers);
}

void LayerNorm(const double* input, const double* scale, const double* offset, double epsilon,
               double* output, size_t rows, size_t columns, bool centers) {
  HWY_DYNAMIC_DISPATCH(PickDoubleLayerNorm)()(input, scale, offset, epsilon, output, rows, columns,
                                              centers);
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
