#include <algorithm>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

// The permutation of a Transpose that leaves its input's last axis among the last `reach` ones.
std::optional<Dims> Permutation(const Node& node, int reach) {
  std::optional<Dims> axes = PermutationOf(node);
  if (!axes || axes->size() < 2) return std::nullopt;
  const int64_t rank = std::ssize(*axes);
  if (std::find(axes->end() - reach, axes->end(), rank - 1) == axes->end()) return std::nullopt;
  return axes;
}

// A product reads an operand through any strides, as long as its rows or its columns are adjacent.
bool AbsorbIntoOperand(Endpoint& operand, absl::string_view attr, AttrMap& attrs) {
  const Node& transpose = *operand.node;
  const std::optional<Dims> axes = Permutation(transpose, 2);
  if (!axes || !transpose.control_inputs().empty() || !attrs[attr].Ints().empty()) return false;
  attrs.Set(attr, *axes);
  operand = transpose.input(0);
  return true;
}

void AbsorbIntoOperands(Rewriter& rewriter, Node& node) {
  std::optional<Layer> layer = Layer::Of(node);
  if (!layer || !layer->is_product()) return;
  const bool left = AbsorbIntoOperand(layer->input, "a_axes", layer->attrs);
  const bool right = AbsorbIntoOperand(layer->weights, "b_axes", layer->attrs);
  if (left || right) layer->Replace(rewriter, node);
}

// It writes its result through any strides that keep the columns adjacent.
void AbsorbIntoResult(Rewriter& rewriter, Node& transpose) {
  const std::optional<Dims> axes = Permutation(transpose, 1);
  if (!axes || !rewriter.IsPrivate(transpose.input(0))) return;
  std::optional<Layer> layer = Layer::Of(*transpose.input(0).node);
  if (!layer || !layer->is_product() || layer->residual) return;
  if (!layer->attrs["output_axes"].Ints().empty()) return;
  layer->attrs.Set("output_axes", *axes);
  layer->Replace(rewriter, transpose);
}

}  // namespace

void AbsorbTransposes(Rewriter& rewriter) {
  if (!rewriter.Has(OpKind::kTranspose)) return;
  rewriter.ForEachNode({OpKind::kProduct, OpKind::kTranspose}, [&](Node& node) {
    AbsorbIntoOperands(rewriter, node);
    AbsorbIntoResult(rewriter, node);
  });
}

}  // namespace runnel::internal
