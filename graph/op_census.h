// Which ops some nodes use, with those of the functions that they may call.
#pragma once

#include <map>
#include <string>

#include "runnel/graph/graph_summary.h"

namespace runnel {
class FunctionDef;
}

namespace runnel::internal {

// By the op's name.
using OpCensus = std::map<std::string, GraphSummary::OpUse>;

GraphSummary::OpUse& CountUse(const std::string& op, const std::string& node, OpCensus& census);

// Those that the nodes may call, directly or not. Each is listed once.
std::vector<const FunctionDef*> FunctionsReachedBy(const Graph& graph,
                                                   absl::Span<const Node* const> nodes);

// A function is counted once, and whole.
OpCensus CountOps(const Graph& graph, absl::Span<const Node* const> nodes);

// `Qr (node "basis" and 3 more)`
std::string DescribeUse(const std::string& op, const GraphSummary::OpUse& use);
// Those of all the ops, between commas.
std::string ListUses(const OpCensus& census);

// The error that lists the unknown ops among those; OK if there are none.
absl::Status CheckOpsAreKnown(const Graph& graph, absl::Span<const Node* const> nodes);

}  // namespace runnel::internal
