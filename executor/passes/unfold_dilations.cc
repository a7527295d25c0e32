#include "runnel/executor/passes/unfold_dilations.h"

#include <algorithm>

#include "runnel/executor/passes/rewriter.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// The padding becomes part of a tensor, so absurd sizes are left alone.
constexpr int64_t kMaxSpan = 1 << 10;
constexpr int64_t kMaxSize = 1 << 30;

void Unfold(Rewriter& rewriter, Node& node) {
  const AttrMap& attrs = node.attrs();
  const std::vector<int64_t> ones(4, 1), &dilations = attrs["dilations"].Ints();
  const PartialShape &image = node.input(0).shape(), &filter = node.input(1).shape();
  if (dilations == ones || attrs["strides"].Ints() != ones ||
      attrs["data_format"].String() != "NHWC" || image.rank() != 4 || filter.rank() != 4) {
    return;
  }
  const std::string& padding = attrs["padding"].String();
  Dims block, paddings, crops;
  for (const int axis : {1, 2}) {
    const int64_t size = image.dim(axis), taps = filter.dim(axis - 1);
    const int64_t step = taps == 1 ? 1 : dilations[axis];
    if (size < 1 || size > kMaxSize || taps < 1 || taps - 1 > kMaxSpan / step) return;
    const int64_t span = padding == "SAME" ? (taps - 1) * step : 0;
    int64_t before = span / 2, after = span - before;
    if (padding == "EXPLICIT") {
      before = attrs["explicit_paddings"].Ints()[2 * axis];
      after = attrs["explicit_paddings"].Ints()[2 * axis + 1];
    }
    if (std::max(before, after) > kMaxSpan || size + before + after <= (taps - 1) * step) return;
    const int64_t extra = (step - (size + before + after) % step) % step;
    block.push_back(step);
    paddings.insert(paddings.end(), {before, after + extra});
    crops.insert(crops.end(), {0, extra});
  }
  const auto constant = [&](const TensorShape& shape, const Dims& values) {
    return rewriter.AddConstant(node, MakeInts(DT_INT32, shape, values));
  };
  const Endpoint steps = constant({2}, block);
  Node* last =
      rewriter.Add(node, "SpaceToBatchND", {node.input(0), steps, constant({2, 2}, paddings)});
  if (last) {
    last = rewriter.Add(node, node.type_string(), {{last, 0}, node.input(1)},
                        {{"strides", ones}, {"padding", "VALID"}});
  }
  if (last)
    last = rewriter.Add(node, "BatchToSpaceND", {{last, 0}, steps, constant({2, 2}, crops)});
  if (last) rewriter.Replace(node, {last, 0});
}

}  // namespace

void UnfoldDepthwiseDilations(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  rewriter.ForEachNode([&](Node& node) {
    if (node.type_string() == "DepthwiseConv2dNative") Unfold(rewriter, node);
  });
}

}  // namespace runnel::internal
