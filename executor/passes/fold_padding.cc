#include <algorithm>
#include <array>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

bool PadsWithZeros(const Node& node) {
  return KindOf(node) == OpKind::kPad &&
         (node.num_inputs() == 2 || ConstantScalar(node.input(2), 0) == 0);
}

bool AddPadding(Dims paddings, AttrMap& attrs) {
  // A convolution pads neither the batch nor the channels.
  const auto pads = [&](int i) { return paddings[i] != 0; };
  if (attrs["padding"].String() == "SAME" || std::ranges::any_of(std::array{0, 1, 6, 7}, pads))
    return false;
  const std::vector<int64_t>& own = attrs["explicit_paddings"].Ints();
  for (size_t i = 0; i < own.size(); ++i) paddings[i] = AddDims(paddings[i], own[i]);
  attrs.Set("padding", "EXPLICIT");
  attrs.Set("explicit_paddings", paddings);
  return true;
}

// A convolution of one dimension gives its padded input a height of 1.
bool FoldPaddingOfSequence(Rewriter& rewriter, const Node& node, Layer& layer) {
  if (!OnlyReshapes(*layer.input.node)) return false;
  const Node& pad = *layer.input.node->input(0).node;
  if (!PadsWithZeros(pad) || !pad.control_inputs().empty()) return false;
  std::optional<Dims> paddings = ConstantInts(pad.input(1), 6);
  PartialShape padded = pad.output_shape(0), image = pad.input(0).shape();
  padded.InsertDim(1, 1);
  image.InsertDim(1, 1);
  if (!paddings || padded != layer.input.shape()) return false;
  paddings->insert(paddings->begin() + 2, 2, 0);
  if (!AddPadding(*paddings, layer.attrs)) return false;
  layer.input = Reshaped(rewriter, node, pad.input(0), image);
  return true;
}

}  // namespace

bool AddPadding(const Node& pad, AttrMap& attrs) {
  const std::optional<Dims> paddings = ConstantInts(pad.input(1), 8);
  return paddings && pad.control_inputs().empty() && AddPadding(*paddings, attrs);
}

void FoldPadding(Rewriter& rewriter) {
  if (!rewriter.Has(OpKind::kPad)) return;
  rewriter.ForEachNode(OpKind::kConvolution, [&](Node& node) {
    std::optional<Layer> layer = Layer::Of(node);
    if (!layer) return;
    const Node& pad = *layer->input.node;
    if (PadsWithZeros(pad) && AddPadding(pad, layer->attrs)) {
      layer->input = pad.input(0);
    } else if (!FoldPaddingOfSequence(rewriter, node, *layer)) {
      return;
    }
    layer->Replace(rewriter, node);
  });
}

}  // namespace runnel::internal
