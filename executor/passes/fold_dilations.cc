// TensorFlow writes a dilated convolution as a plain one between SpaceToBatchND and BatchToSpaceND.
// One of a single dimension is also wrapped in reshapes, which add and remove an axis of size 1.

#include <algorithm>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

bool IsPlainConvolution(const Layer& layer) {
  const std::vector<int64_t> ones(4, 1);
  return !layer.is_product() && !layer.residual && layer.attrs["padding"].String() == "VALID" &&
         layer.attrs["strides"].Ints() == ones && layer.attrs["dilations"].Ints() == ones;
}

PartialShape WithUnitAxis(PartialShape shape, int axis) {
  if (axis != 0) shape.InsertDim(axis, 1);
  return shape;
}

void FoldDilation(Rewriter& rewriter, Node& to_space) {
  const Endpoint convolved = BeforeReshape(rewriter, to_space.input(0));
  std::optional<Layer> layer = Layer::Of(*convolved.node);
  if (!layer || !IsPlainConvolution(*layer) || !rewriter.IsPrivate(convolved)) return;
  // Several convolutions may share it.
  const Endpoint batched =
      OnlyReshapes(*layer->input.node) ? layer->input.node->input(0) : layer->input;
  const Node& to_batch = *batched.node;
  if (to_batch.type_string() != "SpaceToBatchND" || !to_batch.control_inputs().empty()) return;

  // Without fully defined shapes, the checks that the two ops make while running would be lost.
  const Endpoint image = to_batch.input(0);
  const PartialShape result = to_space.output_shape(0);
  const int spatial_rank = image.shape().rank() - 2;
  if (!image.shape().IsFullyDefined() || !result.IsFullyDefined()) return;
  if (spatial_rank != 1 && spatial_rank != 2) return;
  const int unit_axis = spatial_rank == 2 ? 0 : layer->input.shape().dim(1) == 1 ? 1 : 2;
  if (layer->input.shape() != WithUnitAxis(batched.shape(), unit_axis) ||
      convolved.shape() != WithUnitAxis(to_space.input(0).shape(), unit_axis)) {
    return;
  }

  const std::optional<Dims> block = ConstantInts(to_batch.input(1), spatial_rank);
  const std::optional<Dims> pads = ConstantInts(to_batch.input(2), 2 * spatial_rank);
  const std::optional<Dims> crops = ConstantInts(to_space.input(2), 2 * spatial_rank);
  if (!block || !pads || !crops || block != ConstantInts(to_space.input(1), spatial_rank)) return;
  Dims dilations(4, 1);
  Dims paddings(8, 0);
  for (int i = 0; i < spatial_rank; ++i) {
    const int axis = unit_axis == 1 ? 2 : i + 1;
    dilations[axis] = (*block)[i];
    for (const int end : {0, 1})
      paddings[2 * axis + end] = (*pads)[2 * i + end] - (*crops)[2 * i + end];
  }
  if (std::ranges::min(paddings) < 0) return;

  layer->input = Reshaped(rewriter, to_space, image, WithUnitAxis(image.shape(), unit_axis));
  layer->attrs.Set("dilations", dilations);
  layer->attrs.Set("padding", "EXPLICIT");
  layer->attrs.Set("explicit_paddings", paddings);
  Node* dilated = layer->Add(rewriter, to_space);
  if (!dilated || dilated->output_shape(0) != WithUnitAxis(result, unit_axis)) return;
  rewriter.Replace(to_space, Reshaped(rewriter, to_space, {dilated, 0}, result));
}

}  // namespace

void FoldDilations(Rewriter& rewriter) {
  if (!rewriter.Has(OpKind::kConvolution)) return;
  rewriter.ForEachNode(OpKind::kOther, [&](Node& node) {
    if (node.type_string() == "BatchToSpaceND") FoldDilation(rewriter, node);
  });
}

}  // namespace runnel::internal
