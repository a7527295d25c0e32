#include "runnel/graph/graph.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/inference/shape_inference.h"
#include "runnel/graph/node_name.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {
namespace {

absl::Status CheckPlaceInGraph(const Graph& graph, const internal::NodeSpec& spec) {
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

absl::StatusOr<Node*> Graph::AddNode(const NodeDef& def) {
  return internal::Guarded([&]() -> absl::StatusOr<Node*> {
    internal::NodeSpec spec{
        .name = def.name(), .schema = registry().Find(def.op()), .device = def.device()};
    const std::string label = internal::NodeLabel(def.name(), def.op(), {});
    if (!spec.schema) return InvalidArgument(label, ": the graph's registry has no such op");
    for (const std::string& input : def.input()) {
      const internal::TensorName name = internal::ParseTensorName(input);
      Node* const source = FindNode(name.node);
      if (!source) return InvalidArgument(label, ": input \"", input, "\" is not in the graph");
      name.is_control ? spec.control_inputs.push_back(source)
                      : spec.inputs.push_back({source, name.index});
    }
    for (const auto& [name, proto] : def.attr()) {
      absl::StatusOr<Attribute> value = internal::AttributeFromProto(proto);
      RUNNEL_RETURN_IF_ERROR(internal::WithContext(value.status(), label));
      spec.attrs.Set(name, *std::move(value));
    }
    return internal::GraphEditor::Add(*this, std::move(spec));
  });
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

absl::StatusOr<Node*> GraphEditor::Add(Graph& graph, NodeSpec spec) {
  if (!spec.schema) return InvalidArgument("node \"", spec.name, "\" has no op");
  RUNNEL_RETURN_IF_ERROR(AtNode(CheckPlaceInGraph(graph, spec), spec));
  MakeRoom(graph.storage_->named);
  RUNNEL_ASSIGN_OR_RETURN(Node * node, AddUnnamed(graph, std::move(spec)));
  graph.storage_->named.insert(Graph::Storage::Named(node));
  return node;
}

Node* GraphEditor::Append(Graph& graph, NodeSpec&& spec) {
  StopIfInterrupted();  // Importing, lowering and rewriting all come here for each node.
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
  RUNNEL_RETURN_IF_ERROR(AtNode(InferShapes(*node, evaluator(graph)), SpecOf(*node)));
  std::move(take_back).Cancel();
  return node;
}

void GraphEditor::MakePorts(Node& node) {
  for (const ArgSchema& arg : node.schema().outputs) {
    for (int64_t i = 0, length = ArgLength(arg, node.attrs()); i < length; ++i) {
      ports(node).emplace_back().type = ArgType(arg, node.attrs(), i);
    }
  }
}

void GraphEditor::KeepOnly(Graph& graph, std::vector<Node*> order) {
  for (Node* node : graph.nodes()) NodeRecord::Of(*node).set_id(-1);
  for (size_t i = 0; i < order.size(); ++i) NodeRecord::Of(*order[i]).set_id(static_cast<int>(i));
  for (Node* node : graph.nodes()) {
    if (node->id() >= 0) continue;
    spec(*node) = NodeSpec();
    ports(*node).clear();
  }
  graph.storage_->nodes = std::move(order);
}

}  // namespace internal
}  // namespace runnel
