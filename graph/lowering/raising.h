#pragma once

#include <string>

#include "runnel/graph/subgraph.h"
#include "runnel/proto/graph.pb.h"

namespace runnel::internal {

// The inverse of lowering: a graph in standard ops, whose functions are the regions' bodies. The
// feeds become Placeholders, and they and the results get these names, "node" or "node:index".
// The subgraph must not have been through the rewrites that make internal ops.
absl::StatusOr<GraphDef> Raise(const Subgraph& subgraph, absl::Span<const std::string> feed_names,
                               absl::Span<const std::string> result_names);

}  // namespace runnel::internal
