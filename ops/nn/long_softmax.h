// Softmax of rows of floats so long that a run must be able to stop inside one.
#pragma once

#include <cstddef>

namespace runnel::internal {

// Up to this length, a row takes about a millisecond.
inline constexpr size_t kLongRow = 1 << 21;

void SoftmaxLongRows(const float* input, float* output, size_t rows, size_t columns);
void LogSoftmaxLongRows(const float* input, float* output, size_t rows, size_t columns);

}  // namespace runnel::internal
