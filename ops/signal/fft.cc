#include "runnel/ops/signal/fft.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/fourier/bundle_fft.h"
#include "runnel/simd/fourier/unit_roots.h"

namespace runnel::internal {
namespace {

// Two bundles of this length take up to 512 KB, which stay in the second-level cache.
constexpr int64_t kMaxBundleLength = 4096;

template <typename T>
int64_t Lanes() {
  return simd::FourierLoops<T>::Get().lanes;
}

// For the bundles that hold so many lines.
template <typename T>
double BundleNanoseconds(int64_t length, int64_t lines, int sides_in_rows) {
  const int64_t whole = lines / Lanes<T>();
  // Columns that do not fill a vector are copied in and out, as rows are.
  return static_cast<double>(whole) * simd::BundleFft<T>::Nanoseconds(length, sides_in_rows) +
         (lines % Lanes<T>() == 0 ? 0 : simd::BundleFft<T>::Nanoseconds(length, 2));
}

template <typename T>
struct CountedBundleFft {
  // `column_step` is that of the output, or 0 if that is rows.
  CountedBundleFft(int64_t length, bool is_inverse, double scale, int64_t column_step,
                   int sides_in_rows)
      : hold(1, simd::BundleFft<T>::Bytes(length)),
        fft(length, is_inverse, static_cast<T>(scale), column_step),
        nanoseconds(BundleNanoseconds<T>(length, fft.lines(), sides_in_rows)) {}

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count, const T* factors,
           const FftWork<T>& work) const {
    work.Loop(count, fft.lines(), nanoseconds, fft.work_size(),
              [&](int64_t begin, int64_t end, T* scratch) {
                fft.Run(from.From(begin), to.From(begin), end - begin,
                        factors ? factors + begin * to.line_step : nullptr, scratch);
              });
  }

  MemoryHold hold;
  simd::BundleFft<T> fft;
  double nanoseconds;
};

double Scale(const FftShape& shape) {
  return shape.is_inverse ? 1 / static_cast<double>(shape.length) : 1;
}

// Short lines, one in each lane.
template <typename T>
class DirectFft final : public Fft<T> {
 public:
  explicit DirectFft(const FftShape& shape)
      : bundle_(shape.length, shape.is_inverse, Scale(shape), shape.column_step,
                shape.column_step == 0 ? 2 : 0) {
    // Several bundles of very short lines share the cost of a call.
    constexpr int64_t kMinPoints = 64;
    const int64_t bundles = simd::CeilDiv(kMinPoints, shape.length);
    this->cost_ = {bundles * bundle_.fft.lines(), bundle_.fft.work_size(),
                   static_cast<double>(bundles) * bundle_.nanoseconds};
  }

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
           FftWork<T> work) const override {
    bundle_.fft.Run(from, to, count, nullptr, work.Take(0));
  }

 private:
  CountedBundleFft<T> bundle_;
};

// A row is read as a matrix. Its columns are transformed, multiplied by twiddle factors and written
// as the rows of a second matrix, whose columns are transformed in turn.
template <typename T>
class FourStepFft final : public Fft<T> {
 public:
  FourStepFft(const FftShape& shape, int64_t height)
      : height_(height),
        width_(shape.length / height),
        step_(WholeLines(2 * height)),
        first_(height_, shape.is_inverse, 1, 0, 1),
        second_(width_, shape.is_inverse, Scale(shape), 2 * height_, 0),
        factors_(width_ * step_) {
    const simd::UnitRoots roots(shape.length, shape.is_inverse);
    for (const int64_t j : Watched(width_, kStepNanoseconds * static_cast<double>(height_))) {
      for (int64_t k = 0; k < height_; ++k) factors_.Set(j * step_ / 2 + k, roots[j * k]);
    }
    this->cost_ = {1, width_ * step_ + std::max(first_.fft.work_size(), second_.fft.work_size()),
                   Nanoseconds(height_, width_)};
  }

  static double Nanoseconds(int64_t height, int64_t width) {
    constexpr double kCallNanoseconds = 20;
    return kCallNanoseconds + BundleNanoseconds<T>(height, width, 1) +
           BundleNanoseconds<T>(width, height, 0);
  }

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t, FftWork<T> work) const override {
    T* const middle = work.Take(width_ * step_);
    first_.Run(simd::Lines<const T>::Columns(from.data, 2 * width_),
               simd::Lines<T>::Rows(middle, step_), width_, factors_.data(), work);
    second_.Run(simd::Lines<const T>::Columns(middle, step_),
                simd::Lines<T>::Columns(to.data, 2 * height_), height_, nullptr, work);
  }

 private:
  int64_t height_;
  int64_t width_;
  int64_t step_;  // Between the rows of the second matrix.
  CountedBundleFft<T> first_;
  CountedBundleFft<T> second_;
  FftTable<T> factors_;
};

// The quickest way for rows whose length has small factors.
struct Method {
  int64_t height;      // Of a four-step transform; 0 for a direct one.
  double nanoseconds;  // For each row.
};

template <typename T>
Method BestMethod(int64_t length, int64_t lines) {
  Method best = {0, INFINITY};
  if (length <= kMaxBundleLength) {
    best.nanoseconds = BundleNanoseconds<T>(length, lines, 2) / static_cast<double>(lines);
  }
  // With no prime factor above 64, some divisor lies between the root and an eighth of it.
  const auto root = static_cast<int64_t>(std::sqrt(length));
  for (int64_t side = root; side >= std::max<int64_t>(2, root / 8); --side) {
    if (length % side != 0) continue;
    for (const int64_t height : {side, length / side}) {
      const double nanoseconds = FourStepFft<T>::Nanoseconds(height, length / height);
      if (nanoseconds < best.nanoseconds) best = {height, nanoseconds};
    }
  }
  return best;
}

// The quickest of the lengths from `least` on that are a power of two times a small odd number.
template <typename T>
int64_t PaddedLength(int64_t least, int64_t lines) {
  int64_t best = 0;
  double best_nanoseconds = INFINITY;
  for (int64_t length : {1, 3, 5, 7, 9, 15, 25}) {
    while (length < least) length *= 2;
    const double nanoseconds = BestMethod<T>(length, lines).nanoseconds;
    if (nanoseconds >= best_nanoseconds) continue;
    best = length;
    best_nanoseconds = nanoseconds;
  }
  return best;
}

// Bluestein's algorithm for a length with large prime factors: the transform is a convolution with
// a chirp, and that can be padded to a length with small ones.
template <typename T>
class ChirpFft final : public Fft<T> {
 public:
  explicit ChirpFft(const FftShape& shape)
      : loops_(simd::FourierLoops<T>::Get()),
        length_(shape.length),
        padded_(PaddedLength<T>(2 * length_ - 1, shape.lines)),
        inner_(ComplexFft<T>({padded_, shape.lines})),
        chirp_(2 * length_),
        filter_(2 * padded_) {
    const FftCost& inner = inner_->cost();
    const simd::UnitRoots roots(2 * length_, shape.is_inverse);
    const double scale = Scale(shape) / static_cast<double>(padded_);
    int64_t square = 0;  // Of k, modulo twice the length.
    for (const int64_t k : Watched(length_, 4 * kStepNanoseconds)) {
      chirp_.Set(k, roots[square]);
      for (const int64_t at : {k, k == 0 ? 0 : padded_ - k}) filter_.Set(at, roots[square] * scale);
      square += 2 * k + 1;
      if (square >= 2 * length_) square -= 2 * length_;
    }
    // The filter is the conjugate chirp. It is symmetric, so this is the conjugate of its spectrum.
    const auto filter = simd::Lines<T>::Rows(filter_.data(), 2 * padded_);
    inner_->Run(filter, filter, 1, FftWork<T>(FftTable<T>(inner.work_size).data()));
    this->cost_ = {inner.lines, WholeLines(inner.lines * 2 * padded_) + inner.work_size,
                   2 * inner.nanoseconds + 2 * PointNanoseconds() * inner.lines * padded_};
  }

  // Between conjugations, the forward transform is the inverse.
  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
           FftWork<T> work) const override {
    const auto rows = simd::Lines<T>::Rows(work.Take(count * 2 * padded_), 2 * padded_);
    Multiply(from, false, chirp_, length_, rows, count, work);
    for (int64_t i = 0; i < count; ++i) {
      WriteZeros(rows.line(i) + 2 * length_, 2 * (padded_ - length_));
    }
    inner_->Run(rows, rows, count, work);
    Multiply(rows, true, filter_, padded_, rows, count, work);
    inner_->Run(rows, rows, count, work);
    Multiply(rows, true, chirp_, length_, to, count, work);
  }

 private:
  // Reads two numbers and writes one.
  static double PointNanoseconds() { return 2 * sizeof(T) / simd::Core().bytes_per_nanosecond; }

  void Multiply(simd::Lines<const T> from, bool conjugate, const FftTable<T>& factors,
                int64_t length, simd::Lines<T> to, int64_t count, const FftWork<T>& work) const {
    constexpr int64_t kUnit = 256;
    work.Loop(length, kUnit, kUnit * PointNanoseconds() * count, 0,
              [&](int64_t begin, int64_t end, T*) {
                for (int64_t i = 0; i < count; ++i) {
                  loops_.multiply(from.line(i) + 2 * begin, conjugate, factors.data() + 2 * begin,
                                  end - begin, to.line(i) + 2 * begin);
                }
              });
  }

  const simd::FourierLoops<T>& loops_;
  int64_t length_;
  int64_t padded_;
  std::unique_ptr<const Fft<T>> inner_;
  FftTable<T> chirp_;  // exp(-pi i k^2 / length).
  FftTable<T> filter_;
};

// Columns that cannot be transformed where they lie are copied to rows and back.
template <typename T>
class TransposedFft final : public Fft<T> {
 public:
  explicit TransposedFft(const FftShape& shape)
      : length_(shape.length),
        step_(WholeLines(2 * length_)),
        rows_(ComplexFft<T>({length_, shape.lines, shape.is_inverse})) {
    const FftCost& rows = rows_->cost();
    // The columns that share a cache line are copied together.
    const int64_t lines = std::min(shape.lines, std::max<int64_t>(rows.lines, 32 / sizeof(T)));
    this->cost_ = {lines, lines * step_ + rows.work_size,
                   rows.nanoseconds * simd::CeilDiv(lines, rows.lines) + 1.0 * lines * length_};
  }

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
           FftWork<T> work) const override {
    const auto rows = simd::Lines<T>::Rows(work.Take(count * step_), step_);
    Copy(from, rows, count);
    for (int64_t i = 0; i < count; i += rows_->cost().lines) {
      rows_->Run(rows.From(i), rows.From(i), std::min(rows_->cost().lines, count - i), work);
    }
    Copy(rows, to, count);
  }

 private:
  void Copy(simd::Lines<const T> from, simd::Lines<T> to, int64_t count) const {
    for (const int64_t k : Watched(length_, kStepNanoseconds * static_cast<double>(count))) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to.line(i) + k * to.point_step, from.line(i) + k * from.point_step,
                    2 * sizeof(T));
      }
    }
  }

  int64_t length_;
  int64_t step_;
  std::unique_ptr<const Fft<T>> rows_;
};

}  // namespace

template <typename T>
std::unique_ptr<const Fft<T>> ComplexFft(const FftShape& shape) {
  const bool has_small_factors = simd::HasSmallFactors(shape.length);
  if (shape.column_step != 0) {
    if (has_small_factors && shape.length <= kMaxBundleLength) {
      return std::make_unique<DirectFft<T>>(shape);
    }
    return std::make_unique<TransposedFft<T>>(shape);
  }
  if (!has_small_factors) return std::make_unique<ChirpFft<T>>(shape);
  const int64_t height = BestMethod<T>(shape.length, shape.lines).height;
  if (height == 0) return std::make_unique<DirectFft<T>>(shape);
  return std::make_unique<FourStepFft<T>>(shape, height);
}

template std::unique_ptr<const Fft<float>> ComplexFft(const FftShape&);
template std::unique_ptr<const Fft<double>> ComplexFft(const FftShape&);

}  // namespace runnel::internal
