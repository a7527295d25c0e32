#pragma once

#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// A variable's value while it is not held as a tensor: it is packed for products, or is still in a
// checkpoint. Immutable, and safe to use from many threads.
class StoredValue {
 public:
  StoredValue(DataType type, TensorShape shape) : type_(type), shape_(std::move(shape)) {}
  virtual ~StoredValue() = default;

  DataType type() const { return type_; }
  const TensorShape& shape() const { return shape_; }

  // A new tensor of that type and shape.
  virtual absl::StatusOr<Tensor> Restore() const = 0;

 private:
  DataType type_;
  TensorShape shape_;
};

}  // namespace runnel::internal
