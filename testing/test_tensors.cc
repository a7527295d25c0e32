#include "runnel/testing/test_tensors.h"

#include <cmath>
#include <random>
#include <stdexcept>

#include "absl/functional/function_ref.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

template <typename T>
T FromDouble(double value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return internal::Text(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T> || requires(T code) { code.value; }) {
    return static_cast<T>(std::llrint(std::floor(value)));
  } else {
    return T(static_cast<float>(value));
  }
}

Tensor Generate(DataType type, const TensorShape& shape, absl::FunctionRef<double()> next) {
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(type, shape);
  if (!tensor.ok()) throw std::invalid_argument(tensor.status().ToString());
  internal::VisitAnyType(type, [&]<typename T>(std::type_identity<T>) {
    for (T& element : tensor->flat<T>()) element = FromDouble<T>(next());
  });
  return *std::move(tensor);
}

}  // namespace

void internal::RequireValueCount(const Tensor& tensor, size_t count) {
  if (static_cast<size_t>(tensor.NumElements()) == count) return;
  throw std::invalid_argument(Text("a tensor of shape ", tensor.shape(), " needs ",
                                   tensor.NumElements(), " values, got ", count));
}

namespace test {

Tensor TensorOf(DataType type, const TensorShape& shape, absl::Span<const double> values) {
  size_t i = 0;
  Tensor tensor = Generate(type, shape, [&] { return i < values.size() ? values[i++] : 0; });
  internal::RequireValueCount(tensor, values.size());
  return tensor;
}

Tensor IotaTensor(DataType type, const TensorShape& shape, double first) {
  return Generate(type, shape, [&] { return first++; });
}

Tensor RandomTensor(DataType type, const TensorShape& shape, uint64_t seed, double low,
                    double high) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  return Generate(type, shape, [&] { return distribution(engine); });
}

}  // namespace test
}  // namespace runnel
