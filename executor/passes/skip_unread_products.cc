// TensorFlow's optimisers make both gradients of a layer wait for each other, so that the gradient
// for a network's input, which nothing reads, is kept by a control edge. With its shapes known such
// a product cannot fail, and waiting for its inputs is all that can be observed of it.
#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

bool IsProduct(const std::string& op) {
  constexpr const char* kOps[] = {"MatMul",
                                  "BatchMatMul",
                                  "BatchMatMulV2",
                                  "Conv2DBackpropInput",
                                  "Conv2DBackpropFilter",
                                  "Conv3DBackpropInputV2",
                                  "Conv3DBackpropFilterV2",
                                  "DepthwiseConv2dNativeBackpropInput",
                                  "DepthwiseConv2dNativeBackpropFilter"};
  return std::ranges::count(kOps, op) > 0;
}

}  // namespace

void SkipUnreadProducts(Rewriter& rewriter) {
  // A run's own targets were asked for by name.
  HashSet<const Node*> targets;
  for (const Node* node : rewriter.graph().nodes()) {
    if (node->type_string() != "_Results") continue;
    targets.insert(node->control_inputs().begin(), node->control_inputs().end());
  }
  rewriter.ForEachNode({OpKind::kProduct, OpKind::kOther}, [&](Node& node) {
    if (!rewriter.HasControlEdges(node) || !IsProduct(node.type_string()) ||
        rewriter.Uses({&node, 0}) > 0 || targets.contains(&node) ||
        !node.output_shape(0).IsFullyDefined() ||
        !std::ranges::all_of(node.inputs(), &PartialShape::IsFullyDefined, &Endpoint::shape)) {
      return;
    }
    if (Node* waiter = rewriter.Add(node, "IdentityN", node.inputs())) {
      rewriter.Replace(node, Endpoint{waiter, 0});
    }
  });
}

}  // namespace runnel::internal
