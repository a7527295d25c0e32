// What lists, arrays and stacks do with the tensors that they hold.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/lists/tensor_sequence.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {

// The factory of a kernel that takes and gives whole tensors, and has nothing to prepare.
KernelFactory::Function OnTensors(absl::Status (*run)(KernelContext&, const AttrMap&));

// An error unless the inputs are scalars. The messages take their names from `names`.
absl::Status CheckScalars(const ShapeContext& c,
                          std::initializer_list<std::pair<int, const char*>> names);
// The number of rows that inputs `tensor` and `indices` agree on.
absl::StatusOr<int64_t> ScatteredRows(const ShapeContext& c, int tensor, int indices);

absl::Status CheckIndex(int64_t index, int64_t size);
// An error unless a tensor of this type and shape may stand among the declared elements.
absl::Status CheckElement(DataType declared_type, const PartialShape& declared_shape, DataType type,
                          const PartialShape& shape = {});
// Makes `shape` as exact as `other`, which must agree with it.
absl::Status Refine(PartialShape& shape, const PartialShape& other);

// Zeros, empty strings, or an empty handle: what an unset element reads as.
absl::StatusOr<Tensor> Zeros(DataType type, const PartialShape& shape);

// The elements along a new first dimension. They must all have one shape, which fits `shape`.
absl::StatusOr<Tensor> StackElements(const TensorSequence& elements, DataType type,
                                     PartialShape shape);
// Sets output 0 to the elements joined along their first dimension, and output 1 to their sizes in
// it. `shape` bounds the elements. An unset one has the size that `unset_lengths` gives it, or else
// the size that all the others have.
absl::Status ConcatElements(const TensorSequence& elements, DataType type, PartialShape shape,
                            absl::Span<const int64_t> unset_lengths, KernelContext& c);
// The inverse, for an int64 vector of `lengths`.
absl::StatusOr<TensorSequence> SplitElements(const Tensor& tensor, const Tensor& lengths);

}  // namespace runnel::internal
