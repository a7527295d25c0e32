// _FusedElementwise, the internal op that computes a formula of its inputs.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

inline constexpr char kFusedElementwiseOp[] = "_FusedElementwise";

// An internal op whose one output comes from a formula of its inputs.
OpBuilder DefineFused(OpRegistry& registry, absl::string_view name);
// The attrs that every such node has, and the formula in them.
AttrMap FormulaAttrs(Formula formula);
const Formula& FusedFormula(const AttrMap& attrs);

// `origins` is empty, or has for each term the label of the node that it came from, which an error
// about its operands' shapes then gives.
AttrMap FusedElementwiseAttrs(Formula formula, std::vector<std::string> origins);

}  // namespace runnel::internal
