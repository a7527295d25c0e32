// The loops of Fourier transforms against their definitions. tests/ops/signal/fft_test.cc has the
// whole transforms and their error bound.

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <vector>

#include "runnel/simd/fourier/bundle_fft.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

template <typename T>
std::vector<T> Numbers(int64_t count, double seed) {
  std::vector<T> parts(2 * count);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = static_cast<T>(std::sin(seed * i * i + 1));
  return parts;
}

template <typename T>
std::complex<double> At(const T* parts) {
  return {parts[0], parts[1]};
}

template <typename T>
bool IsNear(const T* parts, std::complex<double> expected) {
  return std::abs(At(parts) - expected) < 200 * std::numeric_limits<T>::epsilon();
}

// From columns to rows with factors, or from rows to columns.
template <typename T>
void ExpectTransposingTransform(int64_t length, int64_t count, bool to_rows) {
  const std::vector<T> input = Numbers<T>(length * count, 1),
                       factors = Numbers<T>(length * count, 2);
  const BundleFft<T> fft(length, false, 0.5, to_rows ? 0 : 2 * count);
  std::vector<T> output(input.size()), work(fft.work_size());
  const auto from = to_rows ? Lines<const T>::Columns(input.data(), 2 * count)
                            : Lines<const T>::Rows(input.data(), 2 * length);
  const auto to = to_rows ? Lines<T>::Rows(output.data(), 2 * length)
                          : Lines<T>::Columns(output.data(), 2 * count);
  fft.Run(from, to, count, to_rows ? factors.data() : nullptr, work.data());
  for (int64_t at = 0; at < length * count; ++at) {
    const int64_t line = at / length, k = at % length;
    std::complex<double> sum;
    for (int64_t i = 0; i < length; ++i) {
      sum += At(from.line(line) + i * from.point_step) *
             std::polar(0.5, -2 * std::numbers::pi * (i * k % length) / length);
    }
    ASSERT_TRUE(
        IsNear(to.line(line) + k * to.point_step, to_rows ? sum * At(&factors[2 * at]) : sum))
        << "point " << k << " of " << length << " in line " << line;
  }
}

TEST(BundleFftTest, EveryRadixMatchesTheDefinition) {
  ForEachTarget([] {
    for (const int64_t length : {1, 2, 3, 4, 7, 8, 11, 15, 16, 22, 28, 32, 40}) {
      for (const bool to_rows : {false, true}) {
        ExpectTransposingTransform<float>(length, 11, to_rows);
        ExpectTransposingTransform<double>(length, 5, to_rows);
      }
    }
  });
}

template <typename T>
void ExpectPointwiseLoops(int64_t n) {
  const std::vector<T> a = Numbers<T>(n, 1), b = Numbers<T>(n, 2);
  std::vector<T> to(2 * n);
  for (const bool conjugate : {false, true}) {
    FourierLoops<T>::Get().multiply(a.data(), conjugate, b.data(), n, to.data());
    for (int64_t k = 0; k < n; ++k) {
      const std::complex<double> x = At(&a[2 * k]);
      ASSERT_TRUE(IsNear(&to[2 * k], (conjugate ? std::conj(x) : x) * At(&b[2 * k]))) << k;
    }
  }
  FourierLoops<T>::Get().untangle(a.data(), b.data(), n, 1, (n + 1) / 2, to.data());
  for (int64_t k = 1; k < (n + 1) / 2; ++k) {
    const std::complex<double> x = At(&a[2 * k]), y = std::conj(At(&a[2 * (n - k)]));
    const std::complex<double> even = (x + y) / 2.0, odd = (x - y) * At(&b[2 * k]);
    ASSERT_TRUE(IsNear(&to[2 * k], even + odd) && IsNear(&to[2 * (n - k)], std::conj(even - odd)));
  }
}

TEST(FourierLoopsTest, PointwiseLoopsTakeAnyLength) {
  ForEachTarget([] {
    for (int64_t n = 1; n < 40; ++n) {
      ExpectPointwiseLoops<float>(n);
      ExpectPointwiseLoops<double>(n);
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
