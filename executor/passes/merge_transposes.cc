#include <algorithm>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/rule.h"

namespace runnel::internal {
namespace {

// Looking back no further than this keeps the pass linear in the size of the graph.
constexpr size_t kMaxChain = 16;

// The permutation of a Transpose, with no negative axis, if it is a constant that shape inference
// has checked against the input.
std::optional<Dims> PermutationOf(const Node& node) {
  if (node.type_string() != "Transpose") return std::nullopt;
  const Tensor* constant = Rewriter::Constant(node.input(1));
  const int rank = node.input(0).shape().rank();
  if (!constant || constant->dims() != 1 || constant->NumElements() != rank) return std::nullopt;
  Dims permutation = ReadInts(*constant);
  Dims seen(rank);
  for (int64_t& axis : permutation) {
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank || seen[axis]++ > 0) return std::nullopt;
  }
  return permutation;
}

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
  if (!std::ranges::is_sorted(*permutation)) {
    const Tensor axes = MakeInts(DT_INT32, {std::ssize(*permutation)}, *permutation);
    value = {rewriter.Add(last, "Transpose", {value, rewriter.AddConstant(last, axes)}), 0};
    if (!value.node) return;
  }
  rewriter.Replace(last, value);
}

// Whether the node gives its input another shape, with nothing left to check while running.
bool OnlyReshapes(const Node& node) {
  return node.schema().traits.view && node.num_outputs() == 1 && node.control_inputs().empty() &&
         node.input_type(0) == node.output_type(0) && node.input(0).shape().IsFullyDefined() &&
         node.output_shape(0).IsFullyDefined() &&
         std::all_of(node.inputs().begin() + 1, node.inputs().end(), Rewriter::Constant);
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
  rewriter.ForEachNode([&](Node& node) {
    MergeTranspose(rewriter, node);
    CancelReshapes(rewriter, node);
  });
}

}  // namespace runnel::internal
