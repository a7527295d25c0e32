#include "runnel/ops/signal/fft.h"

#include "runnel/base/watched_algorithms.h"

#include <kissfft/kiss_fft.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace runnel::internal {
namespace {

// The longest row for one call of KISS FFT, which cannot be interrupted. Its data and twiddles,
// 1.5 MB, are also about the most that stay in cache.
constexpr int64_t kMaxDirectLength = 1 << 16;
// KISS FFT spends p steps a point on a prime factor p above 5. Past this sum of such factors, two
// transforms of twice the length are faster.
constexpr int64_t kMaxSlowFactors = 40;

// The operator of std::complex also recovers infinities from NaN, at the cost of a branch.
template <typename T>
std::complex<T> Times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi i k / n) for k in [0, n), from two tables of about sqrt(n) entries.
class UnitRoots {
 public:
  explicit UnitRoots(int64_t n) {
    while (int64_t{1} << 2 * shift_ < n) ++shift_;
    const auto root = [n](int64_t k) { return std::polar(1.0, -2 * std::numbers::pi * k / n); };
    for (int64_t k = 0; k < int64_t{1} << shift_; ++k) {
      fine_.push_back(root(k));
      coarse_.push_back(root(k << shift_));
    }
  }

  complex64 operator[](int64_t k) const {
    return complex64(Times(coarse_[k >> shift_], fine_[k & (fine_.size() - 1)]));
  }

 private:
  int shift_ = 0;
  CountedVector<std::complex<double>> coarse_;
  CountedVector<std::complex<double>> fine_;
};

class DirectFft final : public ComplexFft {
 public:
  explicit DirectFft(int64_t length) {
    size_t bytes = 0;
    kiss_fft_alloc(static_cast<int>(length), /*inverse_fft=*/0, nullptr, &bytes);
    memory_.resize(bytes);
    plan_ = kiss_fft_alloc(static_cast<int>(length), 0, memory_.data(), &bytes);
  }

  int64_t work_size() const override { return 0; }
  void Forward(const complex64* input, complex64* output, complex64*) const override {
    Strided(input, 1, output);
  }

  // Out of place, KISS FFT only reads its plan.
  void Strided(const complex64* input, int64_t stride, complex64* output) const {
    kiss_fft_stride(plan_, reinterpret_cast<const kiss_fft_cpx*>(input),
                    reinterpret_cast<kiss_fft_cpx*>(output), static_cast<int>(stride));
  }

 private:
  CountedVector<char> memory_;
  kiss_fft_cfg plan_;
};

// A long row, read as a matrix: its columns are transformed, and then the rows of the result.
class SplitFft final : public ComplexFft {
 public:
  SplitFft(int64_t rows, int64_t columns)
      : rows_(rows), columns_(columns), down_(rows), across_(columns), roots_(rows * columns) {}

  int64_t work_size() const override { return columns_; }
  void Forward(const complex64* input, complex64* output, complex64* work) const override {
    for (int64_t column = 0; column < columns_; ++column) {
      NoteWork(FftNanoseconds(rows_));
      complex64* bins = output + column * rows_;
      down_.Strided(input + column, columns_, bins);
      for (int64_t k = 0; k < rows_; ++k) bins[k] = Times(bins[k], roots_[k * column]);
    }
    for (int64_t row = 0; row < rows_; ++row) {
      NoteWork(FftNanoseconds(columns_));
      across_.Strided(output + row, rows_, work);
      for (int64_t k = 0; k < columns_; ++k) output[row + k * rows_] = work[k];
    }
  }

 private:
  int64_t rows_;
  int64_t columns_;
  DirectFft down_;
  DirectFft across_;
  UnitRoots roots_;
};

// Bluestein's method for a length with large prime factors: the transform is a convolution with a
// chirp, and that can be padded to a length with small ones.
class ChirpFft final : public ComplexFft {
 public:
  explicit ChirpFft(int64_t length)
      : length_(length),
        padded_(kiss_fft_next_fast_size(static_cast<int>(2 * length - 1))),
        inner_(Make(padded_)),
        roots_(2 * length) {
    // A long row makes its filter on each run instead, so that its kernel stays small.
    if (length > kMaxDirectLength) return;
    CountedVector<complex64> work(padded_ + inner_->work_size());
    filter_.resize(padded_);
    MakeFilter(filter_.data(), work.data());
  }

  int64_t work_size() const override {
    return (filter_.empty() ? 3 : 2) * padded_ + inner_->work_size();
  }

  void Forward(const complex64* input, complex64* output, complex64* work) const override {
    const complex64* filter = filter_.data();
    if (filter_.empty()) {
      MakeFilter(work, work + padded_);
      filter = work;
      work += padded_;
    }
    complex64* signal = work;
    complex64* spectrum = work + padded_;
    work += 2 * padded_;
    // The output holds the chirp meanwhile.
    ForEachChirp([&](int64_t k, complex64 chirp) {
      output[k] = chirp;
      signal[k] = Times(input[k], chirp);
    });
    WatchedFill(signal + length_, padded_ - length_);
    inner_->Forward(signal, spectrum, work);
    // Between conjugations, the forward transform is the inverse.
    for (const int64_t k : Watched(padded_)) signal[k] = std::conj(Times(spectrum[k], filter[k]));
    inner_->Forward(signal, spectrum, work);
    for (const int64_t k : Watched(length_)) output[k] = Times(output[k], std::conj(spectrum[k]));
  }

 private:
  // Calls visit(k, exp(-pi i k^2 / length)).
  template <typename Visit>
  void ForEachChirp(Visit visit) const {
    int64_t square = 0;
    for (const int64_t k : Watched(length_)) {
      visit(k, roots_[square]);
      square += 2 * k + 1;
      if (square >= 2 * length_) square -= 2 * length_;
    }
  }

  void MakeFilter(complex64* filter, complex64* work) const {
    WatchedFill(work, padded_);
    ForEachChirp([&](int64_t k, complex64 chirp) {
      work[k] = work[k == 0 ? 0 : padded_ - k] = std::conj(chirp) / static_cast<float>(padded_);
    });
    inner_->Forward(work, filter, work + padded_);
  }

  int64_t length_;
  int64_t padded_;
  std::unique_ptr<const ComplexFft> inner_;
  UnitRoots roots_;
  CountedVector<complex64> filter_;
};

// The sum of the prime factors above 5.
int64_t SlowFactors(int64_t n) {
  int64_t sum = 0;
  for (int64_t p = 2; n > 1; ++p) {
    if (p * p > n) p = n;
    for (; n % p == 0; n /= p) sum += p > 5 ? p : 0;
  }
  return sum;
}

}  // namespace

double FftNanoseconds(int64_t length) { return 20 + 1.2 * length * std::log2(length); }

std::unique_ptr<const ComplexFft> ComplexFft::Make(int64_t length) {
  if (SlowFactors(length) > kMaxSlowFactors) return std::make_unique<ChirpFft>(length);
  if (length <= kMaxDirectLength) return std::make_unique<DirectFft>(length);
  auto rows = static_cast<int64_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  return std::make_unique<SplitFft>(rows, length / rows);
}

RealFft::RealFft(int64_t length)
    : length_(length),
      points_(length % 2 == 0 ? length / 2 : length),
      complex_(ComplexFft::Make(points_)) {
  if (points_ == length) return;
  const UnitRoots roots(length);
  twiddles_ = WatchedZeros<CountedVector<complex64>>(points_ / 2 + 1);
  for (const int64_t k : Watched(points_ / 2 + 1)) twiddles_[k] = Times(roots[k], complex64(0, -1));
}

// With an even length, the even samples are the real parts and the odd ones the imaginary parts.
// Their two spectra are told apart by symmetry, and joined by one more butterfly.
void RealFft::Forward(const float* input, complex64* output, complex64* work) const {
  complex64* spectrum = work + points_;
  if (points_ == length_) {
    WatchedCopy(input, length_, work);
    complex_->Forward(work, spectrum, spectrum + points_);
    WatchedCopy(spectrum, length_ / 2 + 1, output);
    output[0].imag(0);
    return;
  }
  complex_->Forward(reinterpret_cast<const complex64*>(input), spectrum, spectrum + points_);
  output[0] = spectrum[0].real() + spectrum[0].imag();
  output[points_] = spectrum[0].real() - spectrum[0].imag();
  for (const int64_t k : Watched(1, points_ / 2 + 1, kStepNanoseconds)) {
    const complex64 mirrored = std::conj(spectrum[points_ - k]);
    const complex64 even = spectrum[k] + mirrored;
    const complex64 odd = Times(spectrum[k] - mirrored, twiddles_[k]);
    output[k] = 0.5f * (even + odd);
    output[points_ - k] = 0.5f * std::conj(even - odd);
  }
}

// Between conjugations, the forward transform is the inverse.
void RealFft::Inverse(const complex64* input, float* output, complex64* work) const {
  complex64* signal = work + points_;
  const float scale = 1 / static_cast<float>(length_);
  if (points_ == length_) {
    work[0] = input[0].real();
    for (const int64_t k : Watched(1, length_ / 2 + 1, kStepNanoseconds)) {
      work[k] = std::conj(input[k]);
      work[length_ - k] = input[k];
    }
    complex_->Forward(work, signal, signal + points_);
    for (const int64_t i : Watched(length_)) output[i] = signal[i].real() * scale;
    return;
  }
  work[0] = {input[0].real() + input[points_].real(), input[points_].real() - input[0].real()};
  for (const int64_t k : Watched(1, points_ / 2 + 1, kStepNanoseconds)) {
    const complex64 mirrored = std::conj(input[points_ - k]);
    const complex64 even = input[k] + mirrored;
    const complex64 odd = Times(input[k] - mirrored, std::conj(twiddles_[k]));
    work[k] = std::conj(even + odd);
    work[points_ - k] = even - odd;
  }
  complex_->Forward(work, signal, signal + points_);
  for (const int64_t i : Watched(points_)) {
    output[2 * i] = signal[i].real() * scale;
    output[2 * i + 1] = -signal[i].imag() * scale;
  }
}

}  // namespace runnel::internal
