#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/node.h"
#include "runnel/graph/schema/op_registry.h"

namespace runnel {

class GraphDef;

namespace internal {
class GraphEditor;
}

// Computes a node's outputs from its inputs' values. Shape inference uses it on small constants.
using NodeEvaluator = absl::StatusOr<std::vector<Tensor>> (*)(const Node& node,
                                                              absl::Span<const Tensor> inputs);

// Nodes with unique names. A graph only grows. Reading is thread-safe while nothing is added.
class Graph {
 public:
  // `registry` must outlive the graph. Without an evaluator, shape inference sees only the values
  // of Const nodes and of shapes.
  explicit Graph(const OpRegistry& registry, NodeEvaluator evaluator = nullptr);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Checks a node whose inputs name nodes of this graph, and infers its outputs' types and shapes.
  // Absent attrs come from the inputs or from their defaults. On failure the graph is unchanged,
  // and the message names the node.
  absl::StatusOr<Node*> AddNode(const NodeDef& def);

  // Null if absent.
  Node* FindNode(absl::string_view name) const;
  // In the order in which they were added; nodes()[i]->id() is i.
  const std::vector<Node*>& nodes() const;
  int num_nodes() const { return static_cast<int>(nodes().size()); }
  bool Contains(const Node* node) const;

  const OpRegistry& registry() const;

  void ToGraphDef(GraphDef* graph_def) const;

 private:
  friend class internal::GraphEditor;
  struct Storage;

  std::unique_ptr<Storage> storage_;
};

}  // namespace runnel
