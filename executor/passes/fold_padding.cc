#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

bool PadsWithZeros(const Node& node) {
  if (node.type_string() != "PadV2") return node.type_string() == "Pad";
  return ConstantReals(node.input(2), 1) == std::vector<double>{0};
}

}  // namespace

bool AddPadding(const Node& pad, AttrMap& attrs) {
  std::optional<Dims> paddings = ConstantInts(pad.input(1), 8);
  if (!paddings || !pad.control_inputs().empty() || attrs["padding"].String() == "SAME")
    return false;
  // A convolution pads neither the batch nor the channels.
  for (const int i : {0, 1, 6, 7}) {
    if ((*paddings)[i] != 0) return false;
  }
  const std::vector<int64_t>& own = attrs["explicit_paddings"].Ints();
  for (size_t i = 0; i < own.size(); ++i) (*paddings)[i] = AddDims((*paddings)[i], own[i]);
  attrs.Set("padding", "EXPLICIT");
  attrs.Set("explicit_paddings", *paddings);
  return true;
}

void FoldPadding(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    std::optional<Layer> layer = Layer::Of(node);
    if (!layer || layer->is_product()) return;
    const Node& pad = *layer->input.node;
    if (!PadsWithZeros(pad) || !AddPadding(pad, layer->attrs)) return;
    layer->input = pad.input(0);
    layer->Replace(rewriter, node);
  });
}

}  // namespace runnel::internal
