// Giving a constant or a feed another type.
#pragma once

#include "runnel/cc_api/input.h"

namespace runnel::internal {

// As a C++ cast does, except that a value outside an integer type's range is an error.
absl::StatusOr<Tensor> Converted(const Tensor& tensor, DataType type);

// The value's tensor. Literal numbers, and empty lists, are converted to `wanted`; it is an error
// if that would change one. Anything else keeps its type, as all does if `wanted` is DT_INVALID.
absl::StatusOr<Tensor> ValueAs(const Input::Initializer& value, DataType wanted);

}  // namespace runnel::internal
