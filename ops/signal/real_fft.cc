// Transforms of real numbers, through complex ones.

#include <algorithm>
#include <utility>

#include "runnel/ops/signal/fft.h"
#include "runnel/simd/fourier/unit_roots.h"

namespace runnel::internal {
namespace {

// The even samples are read as real parts and the odd ones as imaginary parts. Their two spectra
// are told apart by symmetry, and joined by one more butterfly.
template <typename T>
class EvenFft final : public Fft<T> {
 public:
  explicit EvenFft(const FftShape& shape)
      : loops_(simd::FourierLoops<T>::Get()),
        points_(shape.length / 2),
        step_(WholeLines(shape.length)),
        is_inverse_(shape.is_inverse),
        inner_(ComplexFft<T>({points_, shape.lines, is_inverse_})),
        factors_(points_ + 2) {
    const simd::UnitRoots roots(shape.length, is_inverse_);
    const double half = is_inverse_ ? 0.5 : -0.5;  // Times i.
    for (const int64_t k : Watched(points_ / 2 + 1)) {
      factors_.Set(k, {-half * roots[k].imag(), half * roots[k].real()});
    }
    const FftCost& inner = inner_->cost();
    this->cost_ = {inner.lines, inner.lines * step_ + inner.work_size,
                   inner.nanoseconds + inner.lines * (4 + PairNanoseconds() * points_ / 2)};
  }

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
           FftWork<T> work) const override {
    const auto tangled = simd::Lines<T>::Rows(work.Take(count * step_), step_);
    if (is_inverse_) {
      for (int64_t i = 0; i < count; ++i) {
        const T first = from.line(i)[0], last = from.line(i)[2 * points_];
        tangled.line(i)[0] = (first + last) / 2;
        tangled.line(i)[1] = (first - last) / 2;
      }
      Untangle(from, tangled, count, work);
      return inner_->Run(tangled, to, count, work);
    }
    inner_->Run(from, tangled, count, work);
    Untangle(tangled, to, count, work);
    for (int64_t i = 0; i < count; ++i) {
      const T even = tangled.line(i)[0], odd = tangled.line(i)[1];
      T* const bins = to.line(i);
      bins[0] = even + odd;
      bins[2 * points_] = even - odd;
      bins[1] = bins[2 * points_ + 1] = 0;
    }
  }

 private:
  static double PairNanoseconds() { return 2 * sizeof(T) / simd::Core().bytes_per_nanosecond; }

  // All but the first and the last bin. Only the last range can be shorter than a vector and round
  // differently, so the remainder goes with the last whole unit, wherever the threads cut.
  void Untangle(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
                const FftWork<T>& work) const {
    constexpr int64_t kUnit = 256;
    const int64_t pairs = points_ / 2, units = std::max<int64_t>(pairs / kUnit, 1);
    work.Loop(units, 1, kUnit * PairNanoseconds() * count, 0, [&](int64_t begin, int64_t end, T*) {
      for (int64_t i = 0; i < count; ++i) {
        loops_.untangle(from.line(i), factors_.data(), points_, 1 + begin * kUnit,
                        1 + (end == units ? pairs : end * kUnit), to.line(i));
      }
    });
  }

  const simd::FourierLoops<T>& loops_;
  int64_t points_;
  int64_t step_;
  bool is_inverse_;
  std::unique_ptr<const Fft<T>> inner_;
  FftTable<T> factors_;
};

// An odd length has no such halves, so the imaginary parts are zeros.
template <typename T>
class OddFft final : public Fft<T> {
 public:
  explicit OddFft(const FftShape& shape)
      : length_(shape.length),
        step_(WholeLines(2 * length_)),
        is_inverse_(shape.is_inverse),
        inner_(ComplexFft<T>(shape)) {
    const FftCost& inner = inner_->cost();
    this->cost_ = {inner.lines, inner.lines * step_ + inner.work_size,
                   inner.nanoseconds + 0.5 * inner.lines * length_};
  }

  void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
           FftWork<T> work) const override {
    const auto rows = simd::Lines<T>::Rows(work.Take(count * step_), step_);
    for (int64_t i = 0; i < count; ++i) Widen(from.line(i), rows.line(i));
    inner_->Run(rows, rows, count, work);
    for (int64_t i = 0; i < count; ++i) Narrow(rows.line(i), to.line(i));
  }

 private:
  void Widen(const T* from, T* row) const {
    if (is_inverse_) {
      // The real parts of the result are the same if each bin is doubled and its mirror left out.
      WriteZeros(row + length_ + 1, length_ - 1);
      for (const int64_t i : Watched(2, length_ + 1, 1)) row[i] = 2 * from[i];
      row[0] = from[0];
      row[1] = 0;
      return;
    }
    for (const int64_t i : Watched(length_)) {
      row[2 * i] = from[i];
      row[2 * i + 1] = 0;
    }
  }

  void Narrow(const T* row, T* to) const {
    if (is_inverse_) {
      for (const int64_t i : Watched(length_)) to[i] = row[2 * i];
      return;
    }
    WatchedCopy(row, length_ + 1, to);
    to[1] = 0;
  }

  int64_t length_;
  int64_t step_;
  bool is_inverse_;
  std::unique_ptr<const Fft<T>> inner_;
};

}  // namespace

template <typename T>
std::unique_ptr<const Fft<T>> RealFft(const FftShape& shape) {
  if (shape.length % 2 == 0) return std::make_unique<EvenFft<T>>(shape);
  return std::make_unique<OddFft<T>>(shape);
}

template std::unique_ptr<const Fft<float>> RealFft(const FftShape&);
template std::unique_ptr<const Fft<double>> RealFft(const FftShape&);

}  // namespace runnel::internal
