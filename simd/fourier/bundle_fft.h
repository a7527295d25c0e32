// Complex Fourier transforms of several lines at once: a bundle, with one line in each lane of a
// vector. The length must have small prime factors only, and a bundle should fit the cache. Other
// transforms are made from these (ops/signal/fft.h).
#pragma once

#include <cstdint>
#include <vector>

#include "runnel/simd/fourier/loops.h"

namespace runnel::internal::simd {

// Whether no prime factor is above kMaxRadix.
bool HasSmallFactors(int64_t length);

// Threads may share one.
template <typename T>
class BundleFft {
 public:
  // The results are multiplied by `scale`. If they will be written to columns, `column_step` is
  // the step between their points; otherwise it is 0.
  BundleFft(int64_t length, bool is_inverse, T scale, int64_t column_step);
  BundleFft(const BundleFft&) = delete;

  // The time for one bundle, where so many of its input and output are rows, not columns.
  static double Nanoseconds(int64_t length, int sides_in_rows);
  // About what an object holds.
  static size_t Bytes(int64_t length) { return 2 * length * sizeof(Twiddle<T>); }

  // Run is best given multiples of so many.
  int64_t lines() const { return strip_ > 0 ? strip_ : loops_.lanes; }
  int64_t work_size() const {
    return length_ * (4 * loops_.lanes + (strip_ > 0 ? strip_step() : 0));
  }

  // As FourierLoops::transform. `work` has work_size() elements.
  void Run(Lines<const T> from, Lines<T> to, int64_t count, const T* factors, T* work) const {
    if (strip_ > 0) return RunByStrips(from, to, count, work);
    loops_.transform(stages_, from, to, count, factors, work);
  }

 private:
  // An odd number of cache lines.
  int64_t strip_step() const { return 2 * strip_ + 64 / int64_t{sizeof(T)}; }
  void RunByStrips(Lines<const T> from, Lines<T> to, int64_t count, T* work) const;

  const FourierLoops<T>& loops_;
  int64_t length_;
  int64_t strip_;  // The columns that are collected before they are written, or 0.
  std::vector<Twiddle<T>> twiddles_;
  std::vector<Stage<T>> stages_;
};

}  // namespace runnel::internal::simd
