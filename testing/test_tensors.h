// Making tensors for tests. A wrong type or number of values throws std::invalid_argument, which
// fails the test.
#pragma once

#include <algorithm>
#include <functional>

#include "runnel/tensor/tensor.h"

namespace runnel {
namespace internal {

void RequireValueCount(const Tensor& tensor, size_t count);

}  // namespace internal

namespace test {

// Sets all the elements, in row-major order.
template <typename T>
void FillValues(Tensor* tensor, absl::Span<const T> values) {
  internal::RequireValueCount(*tensor, values.size());
  std::copy(values.begin(), values.end(), tensor->flat<T>().begin());
}
// The same, with each value converted to T.
template <typename T, typename Source>
void FillValues(Tensor* tensor, std::initializer_list<Source> values) {
  internal::RequireValueCount(*tensor, values.size());
  T* element = tensor->flat<T>().data();
  for (const Source& value : values) *element++ = static_cast<T>(value);
}

// Sets element i, in row-major order, to value_at(i).
template <typename T>
void FillFn(Tensor* tensor, const std::function<T(int)>& value_at) {
  int i = 0;
  for (T& element : tensor->flat<T>()) element = value_at(i++);
}

// first, first + 1, and so on.
template <typename T>
void FillIota(Tensor* tensor, const T& first) {
  T value = first;
  for (T& element : tensor->flat<T>()) {
    element = value;
    value = static_cast<T>(value + static_cast<T>(1));
  }
}

template <typename T>
Tensor AsScalar(const T& value) {
  return Tensor(value);
}

template <typename T>
Tensor AsTensor(absl::Span<const T> values, const TensorShape& shape) {
  Tensor tensor(DataTypeToEnum<T>::value, shape);
  FillValues<T>(&tensor, values);
  return tensor;
}
// A vector.
template <typename T>
Tensor AsTensor(absl::Span<const T> values) {
  return AsTensor<T>(values, {static_cast<int64_t>(values.size())});
}

// For tests that go through several types: `values` converted to `type`, whichever it is. Integers
// wrap around, and a string is the number's text.
Tensor TensorOf(DataType type, const TensorShape& shape, absl::Span<const double> values);
// The same with first, first + 1, and so on.
Tensor IotaTensor(DataType type, const TensorShape& shape, double first = 0);
// The same with values drawn evenly from [low, high), rounded down for integers and bool.
Tensor RandomTensor(DataType type, const TensorShape& shape, uint64_t seed, double low = -1,
                    double high = 1);

}  // namespace test
}  // namespace runnel
