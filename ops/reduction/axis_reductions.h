// Sum and its kin, which reduce a tensor over the dimensions that a list names.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "runnel/ops/compute/reducer.h"

namespace runnel::internal {

// What `op` computes, if it is one of them.
std::optional<ReductionKind> AxisReductionKind(absl::string_view op);

}  // namespace runnel::internal
