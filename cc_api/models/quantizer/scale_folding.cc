#include "runnel/cc_api/models/quantizer/scale_folding.h"

#include "runnel/cc_api/models/quantizer/weights.h"
#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/narrow_weights.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal::quantizer {
namespace {

// Empty unless the weights and the scale are float constants.
Tensor ScaledWeights(const Layer& layer) {
  const Tensor* scale = layer.scale ? ConstantOf(*layer.scale) : nullptr;
  if (!scale || layer.type() != DT_FLOAT) return {};
  const std::optional<Tensor> weights = ConstantOrWidened(layer.weights);
  if (!weights) return {};
  Tensor scaled = Zeros(DT_FLOAT, weights->shape());
  const int64_t run = layer.attrs["transpose_b"].Bool() ? weights->dim_size(-1) : 1;
  const float* from = weights->flat<float>().data();
  const auto to = scaled.flat<float>();
  for (float* at = to.data(); at != to.data() + to.size();) {
    for (const float factor : scale->flat<float>()) {
      for (int64_t i = 0; i < run; ++i) *at++ = *from++ * factor;
    }
  }
  return scaled;
}

Node* AddPlainOp(Rewriter& rewriter, const Node& like, const Layer& layer) {
  const Endpoints operands = {layer.input, layer.weights};
  if (!layer.is_product()) {
    return rewriter.Add(like, layer.op == "_FusedConv2D" ? "Conv2D" : "DepthwiseConv2dNative",
                        operands, layer.attrs);
  }
  const bool are_matrices = layer.input.shape().rank() == 2 && layer.weights.shape().rank() == 2;
  return rewriter.Add(like, are_matrices ? "MatMul" : "BatchMatMulV2", operands,
                      {{are_matrices ? "transpose_a" : "adj_x", layer.attrs["transpose_a"]},
                       {are_matrices ? "transpose_b" : "adj_y", layer.attrs["transpose_b"]}});
}

}  // namespace

absl::Status FoldScalesIntoWeights(Subgraph& subgraph) {
  Rewriter rewriter(subgraph);
  RemoveIdentities(rewriter);
  FoldDilations(rewriter);
  FoldScalesAndBiases(rewriter);
  absl::Status status;
  rewriter.ForEachNode([&](Node& node) {
    std::optional<Layer> layer = Layer::Of(node);
    if (!layer || node.type_string() != layer->op) return;
    if (const Tensor scaled = ScaledWeights(*layer); scaled.IsInitialized()) {
      layer->weights = rewriter.AddConstant(*layer->weights.node, scaled);
      layer->scale.reset();
    }
    Node* last = AddPlainOp(rewriter, node, *layer);
    if (last && layer->scale) last = rewriter.Add(node, "Mul", {{last, 0}, *layer->scale});
    if (last && layer->bias) last = rewriter.Add(node, "BiasAdd", {{last, 0}, *layer->bias});
    if (last) return rewriter.Replace(node, {last, 0});
    status.Update(AtNode(absl::InternalError("has no form in standard ops"), SpecOf(node)));
  });
  return status;
}

}  // namespace runnel::internal::quantizer
