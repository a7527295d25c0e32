#pragma once

#include "runnel/executor/callable.h"
#include "runnel/graph/graph.h"
#include "runnel/ops/kernel/session_state.h"
#include "runnel/proto/graph.pb.h"

namespace runnel::internal {

// See Session::Freeze. `session` holds the graph's variables and tables.
absl::StatusOr<GraphDef> Freeze(const Graph& graph, const CallableOptions& names,
                                SessionState& session);

}  // namespace runnel::internal
