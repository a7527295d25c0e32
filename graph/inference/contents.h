#pragma once

#include <optional>

#include "runnel/tensor/data_type.h"
#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

// What inference knows of the tensors behind a handle: a variable's value, or the elements of a
// list, array or stack.
struct Contents {
  DataType type = DT_INVALID;
  // What was declared. Every tensor that is ever stored must fit it.
  PartialShape shape;
  // Of a list: what its present elements are known to fit; nothing while it has none.
  std::optional<PartialShape> stored = PartialShape();
  int64_t length = kUnknownDim;

  bool operator==(const Contents& other) const = default;
};

// All that holds for both shapes.
PartialShape JoinShapes(const PartialShape& a, const PartialShape& b);
// All that holds for both.
Contents JoinContents(const Contents& a, const Contents& b);

}  // namespace runnel::internal
