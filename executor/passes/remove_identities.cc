#include <algorithm>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {
namespace {

// A feed or a constant is there before the run begins, and so is a NoOp of such things. Packed
// weights count as the constant that they stand for.
bool IsAlwaysDone(const Node* node) {
  if (node->type_string() == kUnpackWeightsOp) return node->control_inputs().empty();
  return node->num_inputs() == 0 && node->control_inputs().empty() &&
         (node->IsConstant() || node->type_string() == "_Feed" || node->type_string() == "NoOp");
}

bool IsIdentity(const Node& node) {
  if (!node.schema().traits.view) return false;
  for (int i = 0; i < node.num_outputs(); ++i) {
    const PartialShape& from = node.input(i).shape();
    const PartialShape& to = node.output_shape(i);
    // A view that narrows its input's shape checks something, and so does one with a fed parameter.
    const bool same = node.schema().traits.identity
                          ? to.unknown_rank() || from == to ||
                                (from.IsFullyDefined() && from.IsCompatibleWith(to))
                          : from.IsFullyDefined() && from == to;
    if (!same || node.input_type(i) != node.output_type(i)) return false;
  }
  return std::all_of(node.inputs().begin() + node.num_outputs(), node.inputs().end(), ConstantOf);
}

// Whether `value` is found among the few dozen nearest from which `result` is computed.
bool Precedes(const Endpoint& value, const Endpoint& result) {
  constexpr size_t kMaxValues = 64;
  Endpoints seen = {result};
  for (size_t i = 0; i < seen.size() && seen.size() < kMaxValues; ++i) {
    for (const Endpoint& input : seen[i].node->inputs()) {
      if (input == value) return true;
      if (seen.size() < kMaxValues && std::ranges::count(seen, input) == 0) seen.push_back(input);
    }
  }
  return false;
}

// An IdentityN also makes each output wait for all its inputs. tf.custom_gradient leaves one that
// has a function's result and its arguments, for which the result has waited already.
bool WaitsForNothingMore(const Rewriter& rewriter, Node& node) {
  const auto is_ready = [](const Endpoint& input) { return IsAlwaysDone(input.node); };
  if (node.num_outputs() == 1 || std::ranges::all_of(node.inputs(), is_ready)) return true;
  for (int i = 1; i < node.num_outputs(); ++i) {
    if (rewriter.Uses({&node, i}) > 0) return false;
    if (!is_ready(node.input(i)) && !Precedes(node.input(i), node.input(0))) return false;
  }
  return !rewriter.HasControlEdges(node);
}

}  // namespace

void RemoveIdentities(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    rewriter.DropControlInputs(node, IsAlwaysDone);
    if (node.control_inputs().empty() && IsIdentity(node) && WaitsForNothingMore(rewriter, node)) {
      rewriter.Replace(node, absl::MakeConstSpan(node.inputs()).first(node.num_outputs()));
    }
  });
}

}  // namespace runnel::internal
