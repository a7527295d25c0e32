// GoogleTest expectations on tensors. Types and shapes must be the same, and NaN equals NaN. Either
// side may be an absl::StatusOr<Tensor>, whose error fails the test.
#pragma once

#include <source_location>

#include "runnel/tensor/tensor.h"

namespace runnel {
namespace internal {

// An argument that is a tensor, or the error that came in its place.
struct TensorOrError {
  TensorOrError(const Tensor& value) : tensor(&value) {}
  TensorOrError(const absl::StatusOr<Tensor>& result)
      : tensor(result.ok() ? &*result : nullptr), error(&result.status()) {}

  const Tensor* tensor;
  const absl::Status* error = nullptr;
};

void ExpectType(TensorOrError x, DataType type, std::source_location where);

}  // namespace internal

namespace test {

enum class Tolerance {
  kNone,
  kDefault,  // Floating-point numbers may differ by 4 units in the last place.
};

void ExpectEqual(internal::TensorOrError x, internal::TensorOrError y,
                 Tolerance tolerance = Tolerance::kDefault,
                 std::source_location where = std::source_location::current());

// Expects |x - y| <= atol + rtol * |x| everywhere. A negative tolerance stands for 5 times the
// type's epsilon, which is 0 for integers.
void ExpectClose(internal::TensorOrError x, internal::TensorOrError y, double atol = -1,
                 double rtol = -1, std::source_location where = std::source_location::current());

// These also expect the type to be T.
template <typename T>
void ExpectTensorEqual(internal::TensorOrError x, internal::TensorOrError y,
                       std::source_location where = std::source_location::current()) {
  internal::ExpectType(x, DataTypeToEnum<T>::value, where);
  ExpectEqual(x, y, Tolerance::kDefault, where);
}
template <typename T>
void ExpectTensorNear(internal::TensorOrError x, internal::TensorOrError y, double atol,
                      std::source_location where = std::source_location::current()) {
  internal::ExpectType(x, DataTypeToEnum<T>::value, where);
  ExpectClose(x, y, atol, 0, where);
}

}  // namespace test
}  // namespace runnel
