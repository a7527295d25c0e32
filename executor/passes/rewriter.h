#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/executor/passes/canonical.h"
#include "runnel/graph/node_spec.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// The one way in which passes change a subgraph. A pass finds a pattern that ends at a node, builds
// an equal value with Add, and calls Replace. It never edits or removes a node: whatever is still
// fetched or used elsewhere stays, and the rest goes. Fed tensors are nodes with no inputs, so no
// pattern can reach through them. Shapes may be known only in part.
class Rewriter {
 public:
  explicit Rewriter(Subgraph& subgraph);

  // Calls `rule` on each node that is still in use when its turn comes, inputs first. Nodes that
  // the rule adds are not visited. On entry, Node::id counts the nodes in that order.
  void ForEachNode(absl::FunctionRef<void(Node&)> rule);
  // The same for the nodes of these ops alone. It costs nothing if the graph has none.
  void ForEachNode(OpKinds ops, absl::FunctionRef<void(Node&)> rule);
  bool Has(OpKinds ops) const { return present_.Meets(ops); }
  const Graph& graph() const { return *subgraph_.graph; }

  // The inputs that read `value`, a fetch included.
  int Uses(const Endpoint& value) const { return usage_[value.node->id()].of_output[value.index]; }
  // The nodes that read `value`, once for each such input. A fetch is the node "_Results".
  std::vector<Node*> Consumers(const Endpoint& value) const;
  // Whether a control edge begins or ends at the node.
  bool HasControlEdges(const Node& node) const;
  // Whether the node that gives `value` can be absorbed by its reader: this is its only use, and it
  // has no control edges. Ask this of every node of a pattern but the last.
  bool IsPrivate(const Endpoint& value) const;

  // A node, with the name, source line and control inputs of `like`. Type attrs and defaults may be
  // left out. Null if the op refuses its inputs, in which case the pass should do nothing.
  Node* Add(const Node& like, absl::string_view op, Endpoints inputs, AttrMap attrs = {});
  // A copy of a node of another subgraph, from its spec with edges into this one. Null likewise.
  Node* AddCopy(const Node& node, NodeSpec spec);
  Endpoint AddConstant(const Node& like, const Tensor& value);

  // Makes the readers of `old`'s outputs read `values`, which must not depend on `old`. Outputs
  // past those given must be unused. Control edges at both ends of `old` are kept.
  void Replace(Node& old, absl::Span<const Endpoint> values);
  void Replace(Node& old, const Endpoint& value) { Replace(old, absl::MakeConstSpan(&value, 1)); }

  // Drops all the node's control inputs, if `is_met` holds for each before any run begins.
  void DropControlInputs(Node& node, bool (*is_met)(const Node*));

 private:
  static constexpr int kControl = -1;

  struct Edge {
    Node* consumer;
    int slot;  // An input's index, or kControl - the index of a control input.
  };
  struct Usage {
    absl::InlinedVector<Edge, 2> edges;  // Those of unused consumers too.
    absl::InlinedVector<int, 2> of_output;
    int data = 0;  // These three count only consumers that are in use.
    int control = 0;
    OpKind op = OpKind::kOther;

    bool in_use() const { return data + control > 0; }
  };

  void Index();
  void Register(Node& node);
  // Adds `change`, 1 or -1, to the uses of `value`, and of all that thereby comes into use or
  // goes out of it. An index of kControl stands for a control edge.
  void Count(Endpoint value, int change);
  void Redirect(const Edge& edge, const Endpoint& to);
  void Sort();

  Subgraph& subgraph_;
  std::vector<Usage> usage_;  // By node id.
  OpKinds present_ = {};
  Endpoints pending_;
  bool changed_ = false;
};

}  // namespace runnel::internal
