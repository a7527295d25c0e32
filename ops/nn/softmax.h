// Softmax on the rows of a dense matrix, with the contract of simd/reduction/softmax.h. A deadline
// can stop it within a very long row.
#pragma once

#include <cstddef>

namespace runnel::internal {

// For float and double.
template <typename T>
void SoftmaxRows(const T* input, T* output, size_t rows, size_t columns);
template <typename T>
void LogSoftmaxRows(const T* input, T* output, size_t rows, size_t columns);

// A rough time for one row.
template <typename T>
constexpr double SoftmaxNanoseconds(size_t columns) {
  return 1 + (sizeof(T) == sizeof(float) ? 0.25 : 0.6) * static_cast<double>(columns);
}

}  // namespace runnel::internal
