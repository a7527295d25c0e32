#include "runnel/executor/passes/rewriter.h"

#include <algorithm>

#include "runnel/base/interruption.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"

namespace runnel::internal {

Rewriter::Rewriter(Subgraph& subgraph) : subgraph_(subgraph) { Index(); }

void Rewriter::ForEachNode(absl::FunctionRef<void(Node&)> rule) { ForEachNode(present_, rule); }

void Rewriter::ForEachNode(OpKinds ops, absl::FunctionRef<void(Node&)> rule) {
  const int count = Has(ops) ? graph().num_nodes() : 0;
  for (int id = 0; id < count; ++id) {
    if (!ops.Meets(usage_[id].op) || !usage_[id].in_use()) continue;
    StopIfInterrupted();
    Node& node = *graph().nodes()[id];
    if (&node != subgraph_.results) rule(node);
  }
  if (!std::exchange(changed_, false)) return;
  Sort();
  Index();
}

std::vector<Node*> Rewriter::Consumers(const Endpoint& value) const {
  std::vector<Node*> consumers;
  for (const auto& [consumer, slot] : usage_[value.node->id()].edges) {
    if (slot >= 0 && usage_[consumer->id()].in_use() && consumer->input(slot) == value) {
      consumers.push_back(consumer);
    }
  }
  return consumers;
}

bool Rewriter::HasControlEdges(const Node& node) const {
  return !node.control_inputs().empty() || usage_[node.id()].control > 0;
}

bool Rewriter::IsPrivate(const Endpoint& value) const {
  return usage_[value.node->id()].data == 1 && !HasControlEdges(*value.node);
}

Node* Rewriter::Add(const Node& like, absl::string_view op, Endpoints inputs, AttrMap attrs) {
  const OpSchema* schema = graph().registry().Find(op);
  if (!schema) return nullptr;
  Node* node = GraphEditor::AddUnnamed(*subgraph_.graph, {.name = like.name(),
                                                          .schema = schema,
                                                          .inputs = std::move(inputs),
                                                          .control_inputs = like.control_inputs(),
                                                          .attrs = std::move(attrs),
                                                          .source = SpecOf(like).source})
                   .value_or(nullptr);
  if (node) Register(*node);
  changed_ = true;
  return node;
}

Node* Rewriter::AddCopy(const Node& node, NodeSpec spec) {
  Node* copy = AddInferredCopy(*subgraph_.graph, node, std::move(spec)).value_or(nullptr);
  if (copy) Register(*copy);
  changed_ = true;
  return copy;
}

Endpoint Rewriter::AddConstant(const Node& like, const Tensor& value) {
  Node* node = AppendConstant(*subgraph_.graph, SpecOf(like), value);
  Register(*node);
  changed_ = true;
  return {node, 0};
}

void Rewriter::Replace(Node& old, absl::Span<const Endpoint> values) {
  Endpoints targets(values.begin(), values.end());
  const auto waits_alike = [&](const Endpoint& value) {
    return old.control_inputs().empty() || value.node->control_inputs() == old.control_inputs();
  };
  const auto is_first_node = [&](const Endpoint& value) { return value.node == values[0].node; };
  // Control edges need one node that stands for all that `old` did.
  if (!std::ranges::all_of(values, waits_alike) ||
      (usage_[old.id()].control > 0 && !std::ranges::all_of(values, is_first_node))) {
    Node* gate = Add(old, "IdentityN", targets);
    if (!gate) return;
    for (int i = 0; i < std::ssize(targets); ++i) targets[i] = {gate, i};
  }
  for (const Edge& edge : std::exchange(usage_[old.id()].edges, {})) {
    if (edge.slot < 0) {
      if (!edge.consumer->control_inputs().empty()) Redirect(edge, {targets[0].node, kControl});
    } else if (const size_t output = edge.consumer->input(edge.slot).index;
               output < targets.size()) {
      Redirect(edge, targets[output]);
    }
  }
  changed_ = true;
}

void Rewriter::DropControlInputs(Node& node, bool (*is_met)(const Node*)) {
  std::vector<Node*>& inputs = GraphEditor::spec(node).control_inputs;
  if (inputs.empty() || !std::ranges::all_of(inputs, is_met)) return;
  for (Node* input : std::exchange(inputs, {})) Count({input, kControl}, -1);
  changed_ = true;
}

void Rewriter::Redirect(const Edge& edge, const Endpoint& to) {
  NodeSpec& consumer = GraphEditor::spec(*edge.consumer);
  const Endpoint from =
      edge.slot >= 0
          ? std::exchange(consumer.inputs[edge.slot], to)
          : Endpoint{std::exchange(consumer.control_inputs[kControl - edge.slot], to.node),
                     kControl};
  usage_[to.node->id()].edges.push_back(edge);
  if (!usage_[edge.consumer->id()].in_use()) return;
  Count(to, 1);
  Count(from, -1);
}

void Rewriter::Index() {
  usage_.clear();
  present_ = {};
  usage_.reserve(graph().num_nodes());
  for (Node* node : graph().nodes()) Register(*node);
  Count({subgraph_.results, kControl}, 1);
}

void Rewriter::Register(Node& node) {
  StopIfInterrupted();
  usage_.emplace_back().of_output.resize(node.num_outputs());
  present_.Add(usage_.back().op = KindOf(node));
  for (int i = 0; i < node.num_inputs(); ++i) {
    usage_[node.input(i).node->id()].edges.push_back({&node, i});
  }
  for (int i = 0; i < std::ssize(node.control_inputs()); ++i) {
    usage_[node.control_inputs()[i]->id()].edges.push_back({&node, kControl - i});
  }
}

void Rewriter::Count(Endpoint value, int change) {
  pending_.push_back(value);
  while (!pending_.empty()) {
    const auto [node, index] = pending_.back();
    pending_.pop_back();
    Usage& usage = usage_[node->id()];
    const bool was_in_use = usage.in_use();
    (index == kControl ? usage.control : usage.data) += change;
    if (index != kControl) usage.of_output[index] += change;
    if (usage.in_use() == was_in_use) continue;
    pending_.insert(pending_.end(), node->inputs().begin(), node->inputs().end());
    for (Node* input : node->control_inputs()) pending_.push_back({input, kControl});
  }
}

void Rewriter::Sort() {
  std::vector<Node*> roots = subgraph_.feeds;
  roots.push_back(subgraph_.results);
  // Only a faulty pass could make a cycle; value() then throws, and planning reports it.
  GraphEditor::KeepOnly(*subgraph_.graph, NeededNodes(graph(), {}, {}, roots).value());
}

}  // namespace runnel::internal
