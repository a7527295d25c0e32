#pragma once

#include <cstdint>

namespace runnel::internal::linalg {

// The sum that a divide-and-conquer SVD evaluates to find each singular value: that of
//   z[i]^2 / ((shifted[i] - mu) * (d[i] + shift + mu))
// over the i below `count` for which z[i] is not zero.
double SecularSum(const double* z, const double* d, const double* shifted, int64_t count, double mu,
                  double shift);

}  // namespace runnel::internal::linalg
