// Shape inference for ops that take a variable, as a handle or as a Ref that is not lowered yet.
#pragma once

#include "runnel/graph/inference/shape_context.h"

namespace runnel::internal {

// The attr that ops on variables call either `dtype` or `T`.
DataType VariableType(const AttrMap& attrs);

// The shape of the variable at this input. An error if it is known not to hold VariableType.
absl::StatusOr<PartialShape> VariableInputShape(const ShapeContext& c, int input);

// Output 0, if the op has one, is a variable of this shape.
void SetVariableOutput(ShapeContext& c, const PartialShape& shape);

// All that both shapes know, or an error that calls the second `name`.
absl::StatusOr<PartialShape> MatchVariableShape(const PartialShape& variable,
                                                const PartialShape& other, absl::string_view name);

}  // namespace runnel::internal
