#include <algorithm>
#include <utility>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {
namespace {

constexpr int kMaxSteps = 8;

// The unpacking whose elements the node gives, or null. The nodes on the way that wait for a
// control edge, as a read after an assertion does, are added to `waiting`.
const Node* UnpackingBehind(const Node* node, std::vector<const Node*>& waiting) {
  for (int step = 0; step < kMaxSteps; ++step) {
    if (!node->control_inputs().empty()) waiting.push_back(node);
    if (node->type_string() == kUnpackWeightsOp) return node;
    if (node->type_string() != "Identity" && !OnlyReshapes(*node)) break;
    node = node->input(0).node;
  }
  return nullptr;
}

void Absorb(Rewriter& rewriter, Node& node) {
  std::vector<const Node*> waiting;
  const Node* const unpacking = UnpackingBehind(node.input(1).node, waiting);
  std::optional<Layer> layer = unpacking ? Layer::Of(node) : std::nullopt;
  if (!layer || layer->scale || !layer->attrs["b_axes"].Ints().empty()) return;
  const MatrixForm form = MatrixFormOf(unpacking->attrs());
  const Dims sizes =
      form.transposed ? Dims{form.columns, form.depth} : Dims{form.depth, form.columns};
  if (layer->weights.shape() != sizes || layer->attrs["transpose_b"].Bool() != form.transposed)
    return;
  // The other operand waits in their place.
  for (const Node* like : waiting) {
    layer->input = {rewriter.Add(*like, "Identity", {layer->input}), 0};
    if (!layer->input.node) return;
  }
  layer->weights = unpacking->input(0);
  layer->attrs.Set("packed_shape", sizes);
  layer->Replace(rewriter, node);
}

// Whether the node was kept only by control edges, which then need no unpacking.
bool Bypass(Rewriter& rewriter, Node& node) {
  std::vector<const Node*> waiting;
  const Node* const unpacking = UnpackingBehind(&node, waiting);
  if (!unpacking || rewriter.Uses({&node, 0}) > 0) return false;
  Endpoint packed = unpacking->input(0);
  for (const Node* like : waiting) {
    if (like != &node && packed.node) packed = {rewriter.Add(*like, "Identity", {packed}), 0};
  }
  if (packed.node) rewriter.Replace(node, packed);
  return packed.node != nullptr;
}

}  // namespace

void AbsorbUnpacking(Rewriter& rewriter) {
  const auto unpacks = [](const Node* node) { return node->type_string() == kUnpackWeightsOp; };
  if (std::ranges::none_of(rewriter.graph().nodes(), unpacks)) return;
  rewriter.ForEachNode(OpKind::kProduct, [&](Node& node) { Absorb(rewriter, node); });
  // A node that is bypassed may leave the one before it unread.
  bool has_changed = true;
  for (int step = 0; step < kMaxSteps && std::exchange(has_changed, false); ++step)
    rewriter.ForEachNode([&](Node& node) { has_changed |= Bypass(rewriter, node); });
}

}  // namespace runnel::internal
