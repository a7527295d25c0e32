// _FusedElementwise, the internal op that computes a formula of its inputs.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/attr.h"
#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

inline constexpr char kFusedElementwiseOp[] = "_FusedElementwise";

// The attrs of a node that computes `formula`. `origins` is empty, or has for each term the label
// of the node that it came from, which an error about its operands' shapes then gives.
AttrMap FusedElementwiseAttrs(Formula formula, std::vector<std::string> origins);

// The formula in such attrs.
const Formula& FusedFormula(const AttrMap& attrs);

}  // namespace runnel::internal
