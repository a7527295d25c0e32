#include "runnel/graph/inference/tolerant_inference.h"

#include <algorithm>

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/shape_inference.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

absl::StatusOr<bool> InferAgain(const Graph& graph, Node& node) {
  auto& ports = GraphEditor::ports(node);
  const auto before = ports;
  const absl::Status status = InferShapes(node, GraphEditor::evaluator(graph));
  if (status.ok()) return !std::ranges::equal(ports, before, {}, &Port::shape, &Port::shape);
  ports = before;
  return AtNode(status, SpecOf(node));
}

TwinGraph::TwinGraph(const Graph& source)
    : graph_(source.registry(), GraphEditor::evaluator(source)) {}

TwinGraph::Twin TwinGraph::Add(const Node& node, const Endpoints& inputs) {
  const auto stand_in = [&](const absl::Status& fault) {
    return Twin{AddStandIn(node), false, fault};
  };
  if (HasUnknownOp(node)) return stand_in(absl::OkStatus());
  if (!node.status().ok()) return stand_in(AtNode(node.status(), SpecOf(node)));
  // An output that an inferred twin lacks is this node's fault, which adding it will report.
  const auto is_lost = [](const Endpoint& input) {
    return !input.node || (input.node->schema().is_internal() && input.type() == DT_INVALID);
  };
  if (std::ranges::any_of(inputs, is_lost)) return stand_in(absl::OkStatus());
  NodeSpec spec = SpecOf(node);
  spec.inputs = inputs;
  spec.control_inputs.clear();
  const absl::StatusOr<Node*> twin = GraphEditor::AddUnnamed(graph_, std::move(spec));
  return twin.ok() ? Twin{*twin, true} : stand_in(twin.status());
}

Node* TwinGraph::AddStandIn(absl::Span<const Port> ports) {
  static const auto* const schema = new OpSchema{.name = "_StandIn", .traits = {.stateful = true}};
  Node* const stand_in = GraphEditor::Append(graph_, {.schema = schema});
  GraphEditor::ports(*stand_in).assign(ports.begin(), ports.end());
  return stand_in;
}

Node* TwinGraph::AddStandIn(const Node& node) {
  std::vector<Port> ports(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) ports[i].type = node.output_type(i);
  return AddStandIn(ports);
}

}  // namespace runnel::internal
