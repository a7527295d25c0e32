// _FusedElementwise, the internal op that computes a formula of its inputs, in float.
#pragma once

#include <string>
#include <vector>

#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

inline constexpr char kFusedElementwiseOp[] = "_FusedElementwise";

// The attrs of a node that computes `formula`. `origins` is empty, or has for each instruction the
// label of the node that it came from, which an error about its operands' shapes then gives.
AttrMap FusedElementwiseAttrs(const Formula& formula, DataType output_type,
                              std::vector<std::string> origins);

}  // namespace runnel::internal
