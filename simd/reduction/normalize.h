// Normalising each row of a dense matrix. A row's result depends on that row alone, `columns` is
// at least 1, and `output` may be `input`.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// (x - mean) / sqrt(variance + epsilon) * scale + offset, where the variance is the mean square of
// x - mean, and `scale` and `offset` have an entry for each column. Unless it `centers`, the mean
// is taken to be zero, as in an RMS norm.
void LayerNorm(const float* input, const float* scale, const float* offset, float epsilon,
               float* output, size_t rows, size_t columns, bool centers = true);
void LayerNorm(const double* input, const double* scale, const double* offset, double epsilon,
               double* output, size_t rows, size_t columns, bool centers = true);

// (x - mean) * scale + offset, where each of the three has an entry for each column, or for each
// row.
struct Standardization {
  const float* mean;
  const float* scale;
  const float* offset;
};
void StandardizeColumns(const float* input, const Standardization& by, float* output, size_t rows,
                        size_t columns);
void StandardizeRows(const float* input, const Standardization& by, float* output, size_t rows,
                     size_t columns);

}  // namespace runnel::internal::simd
