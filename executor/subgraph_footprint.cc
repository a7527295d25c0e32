#include "runnel/executor/subgraph_footprint.h"

#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/graph/region.h"

namespace runnel::internal {
namespace {

const Tensor& ValueOf(const Node& constant) { return constant.attrs()["value"].TensorValue(); }

absl::Span<const Node* const> NodesOf(const Subgraph& subgraph) {
  return {subgraph.graph->nodes().data(), subgraph.graph->nodes().size()};
}

// The constants among `nodes` and in their bodies, at any depth.
void ForEachConstant(absl::Span<const Node* const> nodes,
                     absl::FunctionRef<void(const Node&)> visit) {
  std::vector<absl::Span<const Node* const>> pending = {nodes};
  while (!pending.empty()) {
    nodes = pending.back();
    pending.pop_back();
    for (const Node* node : nodes) {
      if (node->IsConstant()) visit(*node);
      if (!node->spec().region) continue;
      for (const auto& body : node->spec().region->bodies) pending.push_back(NodesOf(*body));
    }
  }
}

}  // namespace

void AddSubgraph(const Subgraph& subgraph, Footprint& footprint) {
  if (!subgraph.graph) return;
  footprint.own_bytes += subgraph.graph->num_nodes() * sizeof(Node);
  ForEachConstant(NodesOf(subgraph), [&](const Node& node) { footprint.Add(ValueOf(node)); });
}

void AddBodies(const Node& node, Footprint& footprint) {
  ForEachConstant({&node}, [&](const Node& constant) { footprint.Add(ValueOf(constant)); });
}

Footprint WeightsFrom(const Graph& graph, const Subgraph& subgraph) {
  Footprint weights;
  ForEachConstant(NodesOf(subgraph), [&](const Node& node) {
    const Buffer& buffer = TensorAccess::buffer(ValueOf(node));
    const Node* const original =
        buffer.size() < Footprint::kSmallBytes ? nullptr : graph.FindNode(node.name());
    if (original && TensorAccess::buffer(ValueOf(*original)) == buffer) weights.Add(ValueOf(node));
  });
  return weights;
}

}  // namespace runnel::internal
