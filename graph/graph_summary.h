// What a graph takes, gives and needs, found without running it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/graph/graph.h"

namespace runnel {

struct TensorSummary {
  std::string name;
  DataType dtype = DT_INVALID;  // If its node's op is unknown.
  PartialShape shape;
};

struct GraphSummary {
  struct OpUse {
    int nodes = 0;
    std::string first_node;
    bool is_supported = true;
  };

  std::vector<TensorSummary> inputs;  // The placeholders.
  std::vector<TensorSummary> outputs;
  std::map<std::string, OpUse> ops;
  int nodes = 0;
  int64_t weight_bytes = 0;  // Of the constants, once expanded, and the variables.
  // One for each node of a known op that cannot run, and one if there is a cycle.
  std::vector<absl::Status> problems;
};

// Describes the nodes that `fetches` and `targets` need; with no fetches, the whole graph and its
// sinks. A broken node only leaves unknown the shapes that depend on it. Fails if a name is not in
// the graph.
absl::StatusOr<GraphSummary> SummarizeGraph(const Graph& graph,
                                            const std::vector<std::string>& fetches = {},
                                            const std::vector<std::string>& targets = {});

// The outputs of the nodes that no other node reads. Constants and placeholders are among them only
// if there are no others.
std::vector<std::string> FindSinks(const Graph& graph);

// The type of the tensor "node" or "node:index"; DT_INVALID if its node is broken.
absl::StatusOr<DataType> TensorType(const Graph& graph, absl::string_view name);

// The placeholders that a run with these names would still need fed, with their declared shapes.
absl::StatusOr<std::vector<TensorSummary>> MissingFeeds(const Graph& graph,
                                                        const std::vector<std::string>& feeds,
                                                        const std::vector<std::string>& fetches,
                                                        const std::vector<std::string>& targets);

}  // namespace runnel
