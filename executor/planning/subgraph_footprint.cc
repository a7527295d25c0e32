#include "runnel/executor/planning/subgraph_footprint.h"

#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/graph/region.h"
#include "runnel/tensor/tensor_memory.h"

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
      if (!SpecOf(*node).region) continue;
      for (const auto& body : SpecOf(*node).region->bodies) pending.push_back(NodesOf(*body));
    }
  }
}

}  // namespace

void AddSubgraph(const Subgraph& subgraph, Footprint& footprint) {
  if (!subgraph.graph) return;
  constexpr size_t kBytesPerNode = 768;  // With its name and its attrs.
  footprint.own_bytes += subgraph.graph->num_nodes() * kBytesPerNode;
  ForEachConstant(NodesOf(subgraph),
                  [&](const Node& node) { footprint.Add(PieceOf(ValueOf(node))); });
}

void AddBodies(const Node& node, Footprint& footprint) {
  ForEachConstant({&node},
                  [&](const Node& constant) { footprint.Add(PieceOf(ValueOf(constant))); });
}

Footprint WeightsFrom(const Graph& graph, const Subgraph& subgraph) {
  Footprint weights;
  ForEachConstant(NodesOf(subgraph), [&](const Node& node) {
    const Footprint::Piece piece = PieceOf(ValueOf(node));
    const Node* const original =
        piece.bytes < Footprint::kSmallBytes ? nullptr : graph.FindNode(node.name());
    if (original && ValueOf(*original).SharesBufferWith(ValueOf(node))) weights.Add(piece);
  });
  return weights;
}

}  // namespace runnel::internal
