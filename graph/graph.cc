#include "runnel/graph/graph.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/node_check.h"
#include "runnel/graph/node_name.h"
#include "runnel/graph/shape_inference.h"
#include "runnel/tensor/interruption.h"

namespace runnel {
namespace {

absl::Status CheckPlaceInGraph(const Graph& graph, const NodeSpec& spec) {
  if (spec.schema->is_internal()) return InvalidArgument("the op is internal");
  if (!internal::IsValidNodeName(spec.name)) {
    return InvalidArgument(
        "a name must begin with a letter, a digit or '.', and go on with those "
        "or any of _ / - >");
  }
  if (graph.FindNode(spec.name)) return absl::AlreadyExistsError("another node has that name");
  const auto is_here = [&](const Node* node) { return graph.Contains(node); };
  if (!std::ranges::all_of(spec.inputs, is_here, &Endpoint::node) ||
      !std::ranges::all_of(spec.control_inputs, is_here)) {
    return InvalidArgument("an input is empty, or belongs to another graph");
  }
  return absl::OkStatus();
}

}  // namespace

Graph::Graph(const OpRegistry& registry, NodeEvaluator evaluator)
    : storage_(std::make_unique<Storage>(&registry, evaluator)) {}

Graph::~Graph() = default;

absl::StatusOr<Node*> Graph::AddNode(NodeSpec spec) try {
  if (!spec.schema) return InvalidArgument("node \"", spec.name, "\" has no op");
  RUNNEL_RETURN_IF_ERROR(internal::AtNode(CheckPlaceInGraph(*this, spec), spec));
  internal::MakeRoom(storage_->named);
  RUNNEL_ASSIGN_OR_RETURN(Node * node, internal::GraphEditor::AddUnnamed(*this, std::move(spec)));
  storage_->named.insert(Storage::Named(node));
  return node;
} catch (...) {
  return internal::CaughtException();
}

Node* Graph::FindNode(absl::string_view name) const {
  const auto found = storage_->named.find(name);
  return found == storage_->named.end() ? nullptr : found->node;
}

const std::vector<Node*>& Graph::nodes() const { return storage_->nodes; }

bool Graph::Contains(const Node* node) const {
  return node && node->id() >= 0 && node->id() < num_nodes() && nodes()[node->id()] == node;
}

const OpRegistry& Graph::registry() const { return *storage_->registry; }

namespace internal {

Node* GraphEditor::Append(Graph& graph, NodeSpec&& spec) {
  StopIfInterrupted();  // Importing, lowering and rewriting all pass here for each node.
  Graph::Storage& storage = *graph.storage_;
  absl::Cleanup take_back = [&storage, count = storage.nodes.size()] {
    storage.nodes.resize(count);
  };
  Node*& node = storage.nodes.emplace_back();
  node = storage.owned.Add(graph.num_nodes() - 1, std::move(spec));
  std::move(take_back).Cancel();
  return node;
}

absl::StatusOr<Node*> GraphEditor::AddUnnamed(Graph& graph, NodeSpec&& spec) {
  RUNNEL_RETURN_IF_ERROR(AtNode(CompleteAndCheck(spec), spec));
  Node* node = Append(graph, std::move(spec));
  absl::Cleanup take_back = [&] {
    graph.storage_->nodes.pop_back();
    graph.storage_->owned.RemoveLast();
  };
  MakePorts(*node);
  RUNNEL_RETURN_IF_ERROR(AtNode(InferShapes(*node, evaluator(graph)), node->spec()));
  std::move(take_back).Cancel();
  return node;
}

void GraphEditor::MakePorts(Node& node) {
  for (const ArgSchema& arg : node.schema().outputs) {
    for (int64_t i = 0, length = ArgLength(arg, node.attrs()); i < length; ++i) {
      node.ports_.emplace_back().type = ArgType(arg, node.attrs(), i);
    }
  }
}

void GraphEditor::KeepOnly(Graph& graph, std::vector<Node*> order) {
  for (Node* node : graph.nodes()) node->id_ = -1;
  for (size_t i = 0; i < order.size(); ++i) order[i]->id_ = static_cast<int>(i);
  for (Node* node : graph.nodes()) {
    if (node->id_ >= 0) continue;
    node->spec_ = NodeSpec();
    node->ports_.clear();
  }
  graph.storage_->nodes = std::move(order);
}

}  // namespace internal
}  // namespace runnel
