// Writing to a tensor that outlives the run, such as a variable's, entirely or not at all.
#pragma once

#include "absl/functional/function_ref.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// Calls `write`, which takes about `nanoseconds` and notes its work. If the run can be interrupted
// and a copy of `value` costs little beside that, `write` gets a copy, which then takes the place
// of `value`. Otherwise it gets `value` itself, and is not interrupted.
absl::Status WriteWhole(Tensor& value, double nanoseconds, absl::FunctionRef<void(Tensor&)> write);

}  // namespace runnel::internal
