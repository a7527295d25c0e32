// What the runtime needs of a Tensor and users do not.
#pragma once

#include <utility>

#include "runnel/tensor/buffer.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {

struct TensorAccess {
  // Null if the tensor holds nothing.
  static Allocation* allocation(const Tensor& tensor) { return tensor.allocation_; }
  // Allocation::Id, or 0 if the tensor holds nothing.
  static uint64_t AllocationId(const Tensor& tensor) {
    return tensor.allocation_ ? tensor.allocation_->Id() : 0;
  }
  // Whether the tensor is all of an allocation that nothing else can see.
  static bool IsSoleOwner(const Tensor& tensor) {
    Allocation* const allocation = tensor.allocation_;
    return allocation && allocation->unique() && tensor.data_ == allocation->data() &&
           static_cast<size_t>(tensor.NumElements()) * ElementBytes(tensor.type_) ==
               allocation->bytes;
  }
  // Part of `base`, shared. The caller has made sure that it lies within `base`.
  static Tensor Alias(const Tensor& base, size_t byte_offset, DataType type,
                      const TensorShape& shape);
  // Tensor::Allocate, into an existing object.
  static absl::Status Allocate(DataType type, const TensorShape& shape, Tensor& tensor);
  // Lets go of the elements.
  static void Release(Tensor& tensor) {
    tensor.data_ = nullptr;
    Allocation::Drop(std::exchange(tensor.allocation_, nullptr));
  }
};

}  // namespace runnel::internal
