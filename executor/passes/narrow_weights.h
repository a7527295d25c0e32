// Weights in half, bfloat16 or int8 reach a float layer through a Cast. Folding it would keep a
// float copy beside the stored weights and the packed ones, so the Cast stays until the layer
// absorbs it.
#pragma once

#include <optional>

#include "runnel/executor/passes/rewriter.h"

namespace runnel::internal {

// Whether the node widens a large narrow constant, and only layers read it, as their weights.
bool WidensWeights(const Rewriter& rewriter, Node& node);

// Whether `value` is a constant, or comes from a Cast of a narrow one to float.
bool IsConstantOrWidened(const Endpoint& value);
// Its elements, if so and if there is room for them.
std::optional<Tensor> ConstantOrWidened(const Endpoint& value);

}  // namespace runnel::internal
