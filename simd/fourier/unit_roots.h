#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace runnel::internal::simd {

// exp(-2 pi i k / n), or its conjugate for an inverse transform. Exact at the quarter turns.
std::complex<double> UnitRoot(int64_t k, int64_t n, bool is_inverse);

// The same for all k in [0, n), as products from two tables of about sqrt(n) entries.
class UnitRoots {
 public:
  UnitRoots(int64_t n, bool is_inverse);

  std::complex<double> operator[](int64_t k) const {
    // The operator of std::complex also recovers infinities from NaN, at the cost of a branch.
    const std::complex<double> a = coarse_[k >> shift_], b = fine_[k & (fine_.size() - 1)];
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }

 private:
  int shift_ = 0;
  std::vector<std::complex<double>> coarse_;
  std::vector<std::complex<double>> fine_;
};

}  // namespace runnel::internal::simd
