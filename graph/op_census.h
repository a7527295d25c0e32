// Which ops some nodes use, with those of the functions that they may call.
#pragma once

#include <map>
#include <string>

#include "runnel/graph/graph.h"

namespace runnel::internal {

struct OpUsers {
  int64_t count = 0;
  std::string first;  // A node's name.
  bool is_known = true;
};

// A function is counted once, and whole.
std::map<std::string, OpUsers> CountOps(const Graph& graph, absl::Span<const Node* const> nodes);

// The error that lists the unknown ops among those; OK if there are none.
absl::Status CheckOpsAreKnown(const Graph& graph, absl::Span<const Node* const> nodes);

}  // namespace runnel::internal
