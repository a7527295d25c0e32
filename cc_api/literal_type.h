// Giving literals the type that an op or a feed needs.
#pragma once

#include "runnel/cc_api/input.h"

namespace runnel::internal {

// The value's tensor. Literal numbers, and empty lists, are converted to `wanted`; it is an error
// if that would change one. Anything else keeps its type, as all does if `wanted` is DT_INVALID.
absl::StatusOr<Tensor> ValueAs(const Input::Initializer& value, DataType wanted);

}  // namespace runnel::internal
