// Softmax and its kin on the rows of a dense matrix of floats or doubles.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// In each loop a count is at least 1, and `output` may be `input`.
template <typename T>
struct SoftmaxLoops {
  // The loops of the best target.
  static const SoftmaxLoops& Get();

  // A row's result depends on that row alone. A row that holds NaN or +infinity, or nothing but
  // -infinity, becomes NaN.
  void (*softmax)(const T* input, T* output, size_t rows, size_t columns);
  void (*log_softmax)(const T* input, T* output, size_t rows, size_t columns);

  // The steps of those, for a part of a row. The first writes e^(x - max) and returns its sum, and
  // the second writes (x - shift) * scale + offset.
  T (*weigh)(const T* input, T max, T* output, size_t count);
  void (*rescale)(const T* input, T shift, T scale, T offset, T* output, size_t count);

  // Multiplies each logarithm by its label, and subtracts the label from each probability.
  void (*apply_labels)(const T* labels, T* logarithms, T* probabilities, size_t count);
};

extern template struct SoftmaxLoops<float>;
extern template struct SoftmaxLoops<double>;

}  // namespace runnel::internal::simd
