#include "runnel/tensor/handle.h"

#include <new>

#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {

Tensor MakeHandle(DataType type, Handle object) {
  Tensor tensor;
  if (!TensorAccess::Allocate(type, TensorShape(), tensor).ok()) throw std::bad_alloc();
  *static_cast<Handle*>(tensor.data()) = std::move(object);
  return tensor;
}

Object* ObjectOf(const Tensor& tensor) {
  if (!IsHandle(tensor.dtype()) || !tensor.IsInitialized() || tensor.dims() > 0) return nullptr;
  return static_cast<const Handle*>(tensor.data())->get();
}

absl::Status WrongObject(const Tensor& tensor, absl::string_view wanted) {
  if (tensor.dims() > 0) {
    return InvalidArgument("the handle of ", wanted, " must be a scalar, got shape ",
                           tensor.shape());
  }
  const Object* object = ObjectOf(tensor);
  return InvalidArgument("the handle must be of ", wanted, ", but is ",
                         object ? "of " + object->Describe() : "empty");
}

}  // namespace runnel::internal
