// Discrete Fourier transforms of one row, of any length, in O(n log n) steps over KISS FFT. A plan
// never changes, so threads may share it; each brings its own `work` of work_size() elements.
#pragma once

#include <cstdint>
#include <memory>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel_context.h"

namespace runnel::internal {

// 25 minutes of sound at 44.1 kHz. The worst such length needs about 5 GB to work in.
inline constexpr int64_t kMaxFftLength = int64_t{1} << 26;

// A rough time for one transform, for ParallelFor.
double FftNanoseconds(int64_t length);

class ComplexFft {
 public:
  // `length` is in [1, kMaxFftLength].
  static std::unique_ptr<const ComplexFft> Make(int64_t length);
  virtual ~ComplexFft() = default;

  virtual int64_t work_size() const = 0;
  // No two of the arrays may overlap.
  virtual void Forward(const complex64* input, complex64* output, complex64* work) const = 0;
};

// Between `length` real numbers and the first length / 2 + 1 bins of their spectrum.
class RealFft {
 public:
  explicit RealFft(int64_t length);

  int64_t work_size() const { return 2 * points_ + complex_->work_size(); }
  void Forward(const float* input, complex64* output, complex64* work) const;
  // Ignores the imaginary parts of the bins that a real signal has real.
  void Inverse(const complex64* input, float* output, complex64* work) const;

 private:
  int64_t length_;
  // An even length is transformed as half as many complex numbers.
  int64_t points_;
  std::unique_ptr<const ComplexFft> complex_;
  CountedVector<complex64> twiddles_;  // For the first half of the bins, if the length is even.
};

}  // namespace runnel::internal
