// MaxPoolGrad only moves each element of a gradient to a place where the input equals the pooled
// value. So a factor that depends on the input can be taken from the pooled value beforehand, and
// the sum for each channel stays as it is.
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

// Whether the node is the gradient of the very pooling that gives its second input.
bool Unpools(const Node& node) {
  if (node.type_string() != "MaxPoolGrad" || !node.output_shape(0).IsFullyDefined()) return false;
  const Node& pool = *node.input(1).node;
  if (pool.type_string() != "MaxPool" || pool.input(0) != node.input(0)) return false;
  for (const char* attr : {"ksize", "strides", "padding", "data_format"}) {
    if (pool.attrs()[attr] != node.attrs()[attr]) return false;
  }
  return node.attrs()["padding"].String() != "EXPLICIT" &&
         node.input(2).shape() == pool.output_shape(0);
}

}  // namespace

void HoistAboveUnpooling(Rewriter& rewriter) {
  rewriter.ForEachNode(OpKind::kOther, [&](Node& node) {
    const std::string& op = node.type_string();
    if (op != "ReluGrad" && op != "Relu6Grad" && op != "BiasAddGrad") return;
    const Node& unpool = *node.input(0).node;
    if (!Unpools(unpool) || !unpool.control_inputs().empty()) return;
    Node* result = nullptr;
    if (op == "BiasAddGrad") {
      if (node.attrs()["data_format"] != unpool.attrs()["data_format"]) return;
      result = rewriter.Add(node, op, {unpool.input(2)}, node.attrs());
    } else if (node.input(1) == unpool.input(0) && rewriter.IsPrivate(node.input(0))) {
      Node* gated = rewriter.Add(node, op, {unpool.input(2), unpool.input(1)});
      if (!gated) return;
      result = rewriter.Add(unpool, "MaxPoolGrad", {unpool.input(0), unpool.input(1), {gated, 0}},
                            unpool.attrs());
    }
    if (result) rewriter.Replace(node, Endpoint{result, 0});
  });
}

}  // namespace runnel::internal
