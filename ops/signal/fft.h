// Discrete Fourier transforms of lines of any length, in O(n log n) steps, for T = float or double.
// A complex number is two T, and sizes and steps count T. docs/kernels.md describes the methods.
#pragma once

#include <cstdint>
#include <memory>

#include "runnel/ops/signal/fft_work.h"
#include "runnel/simd/fourier/loops.h"

namespace runnel::internal {

// 25 minutes of sound at 44.1 kHz. The worst such length needs about 6 GB to work in.
inline constexpr int64_t kMaxFftLength = int64_t{1} << 26;

struct FftShape {
  int64_t length;  // In [1, kMaxFftLength].
  int64_t lines;   // How many lie together. It only guides the choice of the method.
  bool is_inverse = false;
  int64_t column_step = 0;  // If the lines are columns, the step between the output's points.
};

// It never changes, so threads may share it.
template <typename T>
class Fft {
 public:
  virtual ~Fft() = default;

  const FftCost& cost() const { return cost_; }
  // Transforms from 1 to cost().lines lines. No line's result depends on the others.
  virtual void Run(simd::Lines<const T> from, simd::Lines<T> to, int64_t count,
                   FftWork<T> work) const = 0;

 protected:
  FftCost cost_;
};

// It may write over its input.
template <typename T>
std::unique_ptr<const Fft<T>> ComplexFft(const FftShape& shape);

// Between rows of `length` real numbers and the first length / 2 + 1 bins of their spectra. The
// inverse ignores the imaginary parts of the bins that a real signal has real.
template <typename T>
std::unique_ptr<const Fft<T>> RealFft(const FftShape& shape);

}  // namespace runnel::internal
