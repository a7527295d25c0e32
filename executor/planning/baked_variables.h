// Variables that a subgraph only reads become constants, which rewrites fold and kernels pack.
#pragma once

#include "absl/functional/function_ref.h"
#include "runnel/graph/subgraph.h"
#include "runnel/ops/kernel/session_state.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {

// Is told how products read the variable, if nothing else does.
using ValueToBake = absl::FunctionRef<BakedValue(Variable&, const MatrixForm*)>;

// Whether a node at any depth names a variable.
bool HasVariables(const Subgraph& subgraph);

// The resource of a session that a node names, such as a variable or a table. Any inputs must be
// constants.
absl::StatusOr<Tensor> HandleOf(const Node& node, SessionState& session);

// A sketch (graph/lowering/sketch.h) of `subgraph`, in which the reads of each variable that it
// cannot write give `value_of` that variable, unless that holds nothing.
Subgraph BakeVariables(const Subgraph& subgraph, SessionState& session, ValueToBake value_of);

}  // namespace runnel::internal
