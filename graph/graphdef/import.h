#pragma once

#include "runnel/graph/graph.h"
#include "runnel/proto/graph.pb.h"

namespace runnel {

// Adds the nodes of `graph_def`, which may come in any order and may use nodes that `graph` already
// has. A node with an unknown op or another fault is added all the same, and fails only the runs
// that need it. A name that `graph` already has is an error, which leaves it unchanged.
// Pass the proto with std::move, and its weights are not copied.
absl::Status ImportGraphDef(GraphDef graph_def, Graph* graph);

}  // namespace runnel
