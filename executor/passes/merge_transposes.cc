#include <algorithm>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/rule.h"

namespace runnel::internal {
namespace {

// Looking back no further than this keeps the pass linear in the size of the graph.
constexpr size_t kMaxChain = 16;

// The index of an element-wise node's one input that is not a scalar; -1 for other nodes.
int MappedInput(const Node& node) {
  if (FusableFormula(node, nullptr).empty()) return -1;
  const auto is_array = [](const Endpoint& input) { return input.shape().rank() != 0; };
  if (std::ranges::count_if(node.inputs(), is_array) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(node.inputs(), is_array) - node.inputs().begin());
}

void MergeTranspose(Rewriter& rewriter, Node& last) {
  std::optional<Dims> permutation = PermutationOf(last);
  if (!permutation) return;
  if (std::ranges::is_sorted(*permutation)) return rewriter.Replace(last, last.input(0));

  std::vector<std::pair<const Node*, int>> chain;  // With each node's mapped input; last first.
  Endpoint value = last.input(0);
  while (chain.size() < kMaxChain && rewriter.IsPrivate(value)) {
    const int input = MappedInput(*value.node);
    if (input < 0) break;
    chain.emplace_back(value.node, input);
    value = value.node->input(input);
  }
  const std::optional<Dims> first = PermutationOf(*value.node);
  if (!first || first->size() != permutation->size() || rewriter.HasControlEdges(*value.node)) {
    return;
  }
  for (int64_t& axis : *permutation) axis = (*first)[axis];

  value = value.node->input(0);
  for (; !chain.empty(); chain.pop_back()) {
    const auto [node, input] = chain.back();
    Endpoints inputs = node->inputs();
    inputs[input] = value;
    value = {rewriter.Add(*node, node->type_string(), std::move(inputs), node->attrs()), 0};
    if (!value.node) return;
  }
  value = Transposed(rewriter, last, value, *permutation);
  if (value.node) rewriter.Replace(last, value);
}

// Asking for the shape must not be what keeps a Transpose in the graph.
void SkipTransposeForShape(Rewriter& rewriter, Node& shape) {
  const Node& transpose = *shape.input(0).node;
  const std::optional<Dims> permutation = PermutationOf(transpose);
  if (!permutation || !transpose.control_inputs().empty()) return;
  Node* const sizes = rewriter.Add(shape, "Shape", {transpose.input(0)}, shape.attrs());
  const Endpoint order =
      rewriter.AddConstant(shape, MakeInts(DT_INT32, {std::ssize(*permutation)}, *permutation));
  Node* const ordered = sizes ? rewriter.Add(shape, "Gather", {{sizes, 0}, order}) : nullptr;
  if (ordered) rewriter.Replace(shape, {ordered, 0});
}

// Views cost nothing, so a chain of them matters only where it hides a value from other passes.
void CancelReshapes(Rewriter& rewriter, Node& last) {
  const Node* node = &last;
  for (size_t steps = 0; steps < kMaxChain && OnlyReshapes(*node); ++steps) {
    const Endpoint value = node->input(0);
    if (value.shape() == last.output_shape(0)) return rewriter.Replace(last, value);
    node = value.node;
  }
}

}  // namespace

void MergeTransposes(Rewriter& rewriter) {
  rewriter.ForEachNode({OpKind::kTranspose, OpKind::kReshape, OpKind::kShape}, [&](Node& node) {
    if (KindOf(node) == OpKind::kShape) return SkipTransposeForShape(rewriter, node);
    MergeTranspose(rewriter, node);
    CancelReshapes(rewriter, node);
  });
}

}  // namespace runnel::internal
