// The vector loops that Fourier transforms are made of, for T = float or double. A complex number
// is two T, and every step counts T. No array needs alignment.
#pragma once

#include <cstdint>
#include <span>

namespace runnel::internal::simd {

// The largest prime factor that a stage takes. A stage's work grows with its radix, and past this
// Bluestein's algorithm is faster.
inline constexpr int kMaxRadix = 61;

// Lines of numbers, each of which is transformed by itself. They are rows, whose points lie side by
// side, or columns, which lie side by side themselves.
template <typename T>
struct Lines {
  static Lines Rows(T* data, int64_t step) { return {data, step, 2}; }
  static Lines Columns(T* data, int64_t step) { return {data, 2, step}; }

  T* line(int64_t i) const { return data + i * line_step; }
  Lines From(int64_t i) const { return {line(i), line_step, point_step}; }
  operator Lines<const T>() const { return {data, line_step, point_step}; }

  T* data;
  int64_t line_step;
  int64_t point_step;  // Between complex numbers. Rows of real numbers ignore it.
};

// A factor c + si, in the form that multiplies a vector with one shuffle.
template <typename T>
struct alignas(16) Twiddle {
  T cosine[2];  // c, c
  T sine[2];    // -s, s
};

// One step of Stockham's algorithm, which needs no reordering at the end. It turns `span`
// transforms of radix x groups points into radix x span transforms of `groups` points.
template <typename T>
struct Stage {
  int radix;
  int64_t groups;
  int64_t span;
  // The `radix` roots of unity, and then radix - 1 factors for each group.
  const Twiddle<T>* twiddles;
  alignas(16) T scale[2];  // Of the results of the last stage, which has one group.
};

template <typename T>
struct FourierLoops {
  // For the best instruction set of this CPU.
  static const FourierLoops& Get();

  int64_t lanes;  // The complex numbers in a vector.
  int largest_even_radix;

  // Runs the stages on `count` lines, a bundle of `lanes` lines at a time. If `to` is rows, then
  // `factors` may be rows with the same step, which multiply the results. `work` holds two bundles.
  // `to` may be `from`.
  void (*transform)(std::span<const Stage<T>> stages, Lines<const T> from, Lines<T> to,
                    int64_t count, const T* factors, T* work);

  // to[k] = a[k] b[k], or conj(a[k]) b[k]. `to` may be `a`.
  void (*multiply)(const T* a, bool conjugate, const T* b, int64_t count, T* to);

  // The butterflies between the spectrum of 2n real numbers and that of the same numbers read as n
  // complex ones. With a = from[k] and b = conj(from[n - k]), for k in [begin, end):
  //   to[k] = (a + b) / 2 + (a - b) factors[k]; to[n - k] = conj((a + b) / 2 - (a - b) factors[k])
  void (*untangle)(const T* from, const T* factors, int64_t n, int64_t begin, int64_t end, T* to);
};

template <>
const FourierLoops<float>& FourierLoops<float>::Get();
template <>
const FourierLoops<double>& FourierLoops<double>::Get();

}  // namespace runnel::internal::simd
