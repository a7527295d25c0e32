// The Fourier transform of real numbers in double, for a length that is a power of two. A
// spectrogram needs it: in float, rounding a loud bin drowns the quiet ones, whose logarithms a
// model then reads.
#pragma once

#include "runnel/ops/signal/fft.h"

namespace runnel::internal {

// Threads may share one; each brings its own `work` of work_size() elements.
class DoubleFft {
 public:
  // The real and the imaginary part. Unlike std::complex, it stays in one register.
  using Bin = double __attribute__((vector_size(16)));

  // `length` is a power of two in [2, kMaxFftLength].
  explicit DoubleFft(int64_t length);

  // A step of length n keeps n / 2 + 2 bins while its halves are made.
  int64_t work_size() const { return length_ + 64; }
  // Gives the first length / 2 + 1 bins.
  void Forward(const double* input, Bin* output, Bin* work) const {
    Step(input, length_, 1, output, work);
  }

 private:
  // Transforms `length` samples that lie `stride` apart.
  void Step(const double* input, int64_t length, int64_t stride, Bin* output, Bin* work) const;

  int64_t length_;
  CountedVector<Bin> roots_;  // exp(-2 pi i k / length), up to a quarter turn.
};

}  // namespace runnel::internal
