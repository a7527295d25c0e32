// Shape inference that goes on past a fault, for describing, drawing and differentiating graphs
// whose nodes were imported without shapes. A fault only leaves unknown what depends on it.
#pragma once

#include "runnel/graph/graph.h"
#include "runnel/graph/node_spec.h"

namespace runnel::internal {

// Infers a checked node's shapes again, in place. After an error, which names the node, they are as
// they were. Returns whether any changed.
absl::StatusOr<bool> InferAgain(const Graph& graph, Node& node);

// For a graph that must not change: each of its nodes gets a twin here, which holds the shapes.
class TwinGraph {
 public:
  struct Twin {
    Node* node;
    // If not, it is a stand-in with the node's declared types and unknown shapes.
    bool is_inferred;
    // The node's own fault. One that is lacking, or reads what has no type, has none.
    absl::Status fault;
  };

  explicit TwinGraph(const Graph& source);

  // `inputs` are outputs of twins. One that has no twin, as on a cycle, has a null node.
  Twin Add(const Node& node, const Endpoints& inputs);
  // A node of which only `ports` is known.
  Node* AddStandIn(absl::Span<const Port> ports);
  Node* AddStandIn(const Node& node);

 private:
  Graph graph_;
};

}  // namespace runnel::internal
