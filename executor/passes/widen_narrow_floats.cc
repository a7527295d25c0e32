#include <algorithm>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

bool CanWiden(const Node& node) {
  const OpTraits& traits = node.schema().traits;
  return traits.computes_in_float && !traits.reads_stored_type && !traits.stateful &&
         std::ranges::any_of(node.inputs(), IsNarrowFloat, &Endpoint::type);
}

// Has no node if the cast is refused.
Endpoint CastTo(DataType type, const Endpoint& value, const Node& like, Rewriter& rewriter) {
  if (value.type() == type) return value;
  return {rewriter.Add(like, "Cast", {value}, {{"DstT", type}}), 0};
}

void Widen(Node& node, Rewriter& rewriter) {
  Endpoints inputs;
  for (const Endpoint& input : node.inputs()) {
    inputs.push_back(CastTo(Widened(input.type()), input, node, rewriter));
    if (inputs.back().node == nullptr) return;
  }
  AttrMap attrs = node.attrs();
  for (const auto& [name, value] : node.attrs()) {
    if (IsNarrowFloat(value.Type())) attrs.Set(name, DT_FLOAT);
  }
  Node* wide = rewriter.Add(node, node.type_string(), std::move(inputs), std::move(attrs));
  if (wide == nullptr) return;

  Endpoints outputs;
  for (int i = 0; i < node.num_outputs(); ++i) {
    // A cast hides the value of a parameter, such as the limit of a Range, and so the shape.
    if (wide->output_shape(i) != node.output_shape(i)) return;
    outputs.push_back(CastTo(node.output_type(i), {wide, i}, node, rewriter));
    if (outputs.back().node == nullptr) return;
  }
  rewriter.Replace(node, outputs);
}

}  // namespace

bool WidenNarrowFloats(Rewriter& rewriter) {
  bool found = false;
  rewriter.ForEachNode([&](Node& node) {
    if (!CanWiden(node)) return;
    found = true;
    Widen(node, rewriter);
  });
  return found;
}

}  // namespace runnel::internal
