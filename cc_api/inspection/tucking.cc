// Hiding the nodes that only supply weights.

#include <algorithm>

#include "runnel/cc_api/inspection/flat_graph.h"

namespace runnel::internal {
namespace {

using Kind = FlatNode::Kind;

bool HandsOnItsInput(const FlatNode& node) {
  return node.op == "Identity" || node.op == "ReadVariableOp" || node.op == "Enter" ||
         node.op == "RefEnter";
}

bool IsControl(const FlatEdge& edge) { return edge.kind == FlatEdge::Kind::kControl; }

}  // namespace

void TuckConstants(FlatGraph& flat) {
  std::vector<bool> is_read(flat.size()), is_awaited(flat.size());
  for (size_t i = flat.size(); i-- > 0;) {
    flat[i].is_hidden = flat[i].kind == Kind::kJunction && !is_awaited[i];
    if (flat[i].is_hidden) continue;
    for (const FlatEdge& edge : flat[i].inputs) {
      (IsControl(edge) ? is_awaited : is_read)[edge.source] = true;
    }
  }

  std::vector<int> origins(flat.size(), -1);  // The constant or variable that a node gives.
  const auto waits_for_hidden = [&](const FlatEdge& edge) {
    return IsControl(edge) && flat[edge.source].is_hidden;
  };
  for (size_t i = 0; i < flat.size(); ++i) {
    FlatNode& node = flat[i];
    const bool has_lost_edges = std::erase_if(node.inputs, waits_for_hidden) > 0;
    if (node.kind == Kind::kConstant || node.kind == Kind::kVariable) {
      origins[i] = static_cast<int>(i);
    } else if (HandsOnItsInput(node) && node.inputs.size() == 1 && !IsControl(node.inputs[0])) {
      origins[i] = origins[node.inputs[0].source];
    }
    node.is_hidden |= origins[i] >= 0 && (is_read[i] || node.op == "ReadVariableOp");
    node.is_hidden |= node.op == "NoOp" && node.inputs.empty() && has_lost_edges;
  }

  for (FlatNode& node : flat) {
    std::erase_if(node.inputs, [&](const FlatEdge& edge) {
      if (!flat[edge.source].is_hidden) return false;
      if (!IsControl(edge) && origins[edge.source] >= 0) {
        node.tucked.push_back(origins[edge.source]);
      }
      return true;
    });
  }
}

}  // namespace runnel::internal
