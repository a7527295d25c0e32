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

void FoldPadding(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    std::optional<Layer> layer = Layer::Of(node);
    if (!layer || layer->is_product() || layer->attrs["padding"].String() == "SAME") return;
    const Node& pad = *layer->input.node;
    if (!PadsWithZeros(pad) || !pad.control_inputs().empty()) return;
    std::optional<Dims> paddings = ConstantInts(pad.input(1), 8);
    if (!paddings) return;
    const std::vector<int64_t>& own = layer->attrs["explicit_paddings"].Ints();
    for (size_t i = 0; i < own.size(); ++i) {
      (*paddings)[i] = AddDims((*paddings)[i], own[i]);
    }
    // The op refuses padding of the batch or the channels, and then nothing changes.
    layer->input = pad.input(0);
    layer->attrs.Set("padding", "EXPLICIT");
    layer->attrs.Set("explicit_paddings", *paddings);
    layer->Replace(rewriter, node);
  });
}

}  // namespace runnel::internal
