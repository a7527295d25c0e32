#include "runnel/simd/fourier/unit_roots.h"

#include <numbers>

namespace runnel::internal::simd {

std::complex<double> UnitRoot(int64_t k, int64_t n, bool is_inverse) {
  // Only the angle from the nearest quarter turn is rounded.
  const int64_t quarters = (8 * k + n) / (2 * n);
  std::complex<double> root =
      std::polar(1.0, std::numbers::pi / 2 * static_cast<double>(4 * k - quarters * n) /
                          static_cast<double>(n));
  if (quarters & 1) root = {-root.imag(), root.real()};
  if (quarters & 2) root = -root;
  return is_inverse ? root : std::conj(root);
}

UnitRoots::UnitRoots(int64_t n, bool is_inverse) {
  while (int64_t{1} << 2 * shift_ < n) ++shift_;
  for (int64_t k = 0; k < int64_t{1} << shift_; ++k) fine_.push_back(UnitRoot(k, n, is_inverse));
  for (int64_t k = 0; k < n; k += std::ssize(fine_)) coarse_.push_back(UnitRoot(k, n, is_inverse));
}

}  // namespace runnel::internal::simd
