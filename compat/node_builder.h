#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "runnel/graph/graph.h"
#include "runnel/ops/custom/node_def_builder.h"

namespace tensorflow {

using runnel::Graph, runnel::Node, runnel::NodeDefBuilder;

// Adds a node to a Graph, as NodeDefBuilder makes a NodeDef. With a Scope, AddOp is shorter.
class NodeBuilder {
 public:
  struct NodeOut {
    NodeOut(Node* node = nullptr, int index = 0) : node(node), index(index) {}

    Node* node;
    int index;
  };

  // A null `registry` stands for the global one.
  NodeBuilder(absl::string_view name, absl::string_view op_name,
              const runnel::OpRegistry* registry = nullptr)
      : def_(name, op_name, registry) {}

  NodeBuilder& Input(Node* node, int index = 0) { return Input(NodeOut(node, index)); }
  NodeBuilder& Input(NodeOut source) { return Input(absl::MakeConstSpan(&source, 1)); }
  NodeBuilder& Input(absl::Span<const NodeOut> list);
  NodeBuilder& ControlInput(Node* node);
  NodeBuilder& ControlInputs(absl::Span<Node* const> nodes);
  NodeBuilder& Device(absl::string_view device);

  template <typename T>
  NodeBuilder& Attr(absl::string_view name, T&& value) {
    def_.Attr(name, std::forward<T>(value));
    return *this;
  }
  template <typename T>
  NodeBuilder& Attr(absl::string_view name, std::initializer_list<T> values) {
    return Attr(name, absl::Span<const T>(values));
  }

  // Checks the node, infers its shapes and adds it; or returns the first mistake. `created` may be
  // null, and is set to null on failure.
  absl::Status Finalize(Graph* graph, Node** created, bool consume = false) const;

  const std::string& node_name() const { return def_.node_name(); }

 private:
  NodeDefBuilder def_;
  std::vector<const Node*> sources_;  // Of inputs and control inputs.
  absl::Status status_;
};

}  // namespace tensorflow
