// Softmax on the rows of a dense matrix, with the contract of simd/reduction/normalize.h.
#pragma once

#include <cstddef>

#include "runnel/ops/nn/long_softmax.h"
#include "runnel/simd/reduction/normalize.h"

namespace runnel::internal {

inline void SoftmaxRows(const float* input, float* output, size_t rows, size_t columns) {
  if (columns > kLongRow) return SoftmaxLongRows(input, output, rows, columns);
  simd::Softmax(input, output, rows, columns);
}
inline void LogSoftmaxRows(const float* input, float* output, size_t rows, size_t columns) {
  if (columns > kLongRow) return LogSoftmaxLongRows(input, output, rows, columns);
  simd::LogSoftmax(input, output, rows, columns);
}

void SoftmaxRows(const double* input, double* output, size_t rows, size_t columns);
void LogSoftmaxRows(const double* input, double* output, size_t rows, size_t columns);

}  // namespace runnel::internal
