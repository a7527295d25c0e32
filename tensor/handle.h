// Tensors of type DT_RESOURCE and DT_VARIANT: their elements point at objects, such as a variable
// or a tensor list. Each is a scalar, except for a batch of ragged or sparse tensors.
#pragma once

#include <memory>
#include <string>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// What a handle points at. A resource may change, and guards itself against concurrent runs. A
// variant is a value, and never changes.
class Object {
 public:
  virtual ~Object() = default;

  // For messages: `variable "weights"`, `a tensor list`.
  virtual std::string Describe() const = 0;
};

// `type` is DT_RESOURCE or DT_VARIANT. Throws std::bad_alloc if there is no memory.
Tensor MakeHandle(DataType type, Handle object);

// Null if the tensor is no scalar handle.
Object* ObjectOf(const Tensor& tensor);

absl::Status WrongObject(const Tensor& tensor, absl::string_view wanted);

// The object of a handle, which lives as long as the handle's tensor. T has a constant `kKind`,
// such as "a variable", for the error that another object gives.
template <typename T>
absl::StatusOr<T*> ObjectAs(const Tensor& tensor) {
  if (T* object = dynamic_cast<T*>(ObjectOf(tensor))) return object;
  return WrongObject(tensor, T::kKind);
}

}  // namespace runnel::internal
