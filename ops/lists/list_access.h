// How the ops on tensor lists read and give them, both in inference and in kernels.
#pragma once

#include "runnel/ops/lists/variants.h"

namespace runnel::internal {

// An `element_shape` input is -1 for any shape, or a vector with -1 for each dimension of any size.

// The contents of a list that holds nothing yet, given its `element_shape` input.
absl::StatusOr<Contents> NewListContents(ShapeContext& c, int element_shape);
// The contents of input 0, after a check that they are of the node's `element_dtype`.
absl::StatusOr<Contents> ListContents(const ShapeContext& c);
// Notes that a tensor of `shape` is put in the list.
absl::Status Store(const PartialShape& shape, Contents& contents);
// The shape of what a node reads from the list, given its `element_shape` input.
absl::StatusOr<PartialShape> ReadShape(ShapeContext& c, const Contents& contents,
                                       int element_shape);

// An empty list of the node's `element_dtype`.
absl::StatusOr<TensorList> NewList(const Tensor& element_shape, const AttrMap& attrs);
// The list of input 0, after a check that it holds the node's `element_dtype`.
absl::StatusOr<const TensorList*> ListInput(const KernelContext& c, const AttrMap& attrs);
// What the list and an `element_shape` input together say of the elements.
absl::StatusOr<PartialShape> ElementShape(const TensorList& list, const Tensor& element_shape);
// Sets output 0.
absl::Status SetListOutput(KernelContext& c, TensorList list);

}  // namespace runnel::internal
