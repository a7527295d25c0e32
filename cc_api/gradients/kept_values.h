// Making a call, a branch or a loop hand out what its gradient cannot compute again.
#pragma once

#include "runnel/graph/graph.h"

namespace runnel::internal {

// Gives `caller`, a node of `graph`, more outputs in the form that functional_ops.h describes: one
// for each value that its results need from a stateful node, at any depth. It then runs copies of
// its functions, which do and give what they did. A node that lacks no such output, or for which
// this fails, stays as it is.
absl::Status KeepUnrepeatableValues(Graph& graph, Node& caller);

}  // namespace runnel::internal
