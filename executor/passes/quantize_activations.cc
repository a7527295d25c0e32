// Layers whose weights are int8 with no zero point, and whose results are floats.

#include <algorithm>

#include "runnel/executor/passes/layer_size.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/simd/quantized/byte_tiles.h"
#include "runnel/simd/quantized/run_coding.h"

namespace runnel::internal {
namespace {

// Quantising costs accuracy, so it has to be clearly quicker.
constexpr double kMostRelativeTime = 0.9;
// The threads meet once or twice more.
constexpr double kMeetingNanoseconds = 200;

// The int8 tensor of which `value` is the Cast.
std::optional<Endpoint> BeforeCast(const Endpoint& value) {
  const Node& node = *value.node;
  if (node.type_string() != "Cast" || node.input_type(0) != DT_INT8 ||
      !node.control_inputs().empty()) {
    return std::nullopt;
  }
  return node.input(0);
}

bool IsQuicker(const Layer& layer, const LayerSize& size) {
  const double quantizing = simd::QuantizingNanoseconds(
      layer.input.shape().num_elements(), layer.is_product() ? size.rows : size.convolution->batch);
  return kMeetingNanoseconds + quantizing + size.Nanoseconds(simd::ByteTiles()) <
         kMostRelativeTime * size.FloatNanoseconds(/*has_constant_weights=*/true);
}

void TakeFloatLayer(Rewriter& rewriter, Node& node) {
  const std::optional<Endpoint> codes =
      node.num_inputs() < 2 ? std::nullopt : BeforeCast(node.input(1));
  if (!codes || !ConstantOf(*codes)) return;
  std::optional<Layer> layer = Layer::Of(node);
  if (!layer || layer->op == "_FusedDepthwiseConv2D" ||
      (layer->scale && !ConstantOf(*layer->scale)))
    return;
  const std::optional<LayerSize> size = LayerSize::Of(*layer, node.output_shape(0));
  if (!size || size->count != 1 || size->depth > simd::kMaxByteDepth) return;
  if (const std::optional<Endpoint> input = BeforeCast(layer->input);
      input && layer->is_product()) {
    layer->input = *input;
  } else if (!IsQuicker(*layer, *size)) {
    return;
  }
  layer->op = layer->is_product() ? "_QuantizingMatMul" : "_QuantizingConv2D";
  layer->weights = *codes;
  layer->attrs.Set("T", DT_FLOAT);
  layer->Replace(rewriter, node);
}

// Keras quantises the activations in ops of their own, multiplies to int32, and casts the sums.
void TakeIntegerProduct(Rewriter& rewriter, Node& cast) {
  if (cast.input_type(0) != DT_INT32 || cast.output_type(0) != DT_FLOAT) return;
  const Endpoint sums = BeforeReshape(rewriter, cast.input(0));
  const Node& product = *sums.node;
  if (product.type_string() != "BatchMatMulV3" || !rewriter.IsPrivate(sums) ||
      product.attrs()["adj_x"].Bool()) {
    return;
  }
  const Endpoint a = product.input(0), b = product.input(1);
  if (a.type() != DT_INT8 || b.type() != DT_INT8 || !ConstantOf(b) || b.shape().rank() != 2) return;
  const bool transposed = product.attrs()["adj_y"].Bool();
  const int64_t depth = b.shape().dim(transposed);
  if (depth < 1 || static_cast<size_t>(depth) > simd::kMaxByteDepth) return;
  Node* const floats =
      Layer{"_QuantizingMatMul", a, b, {{"transpose_b", transposed}, {"T", DT_FLOAT}}}.Add(rewriter,
                                                                                           cast);
  if (floats) rewriter.Replace(cast, Reshaped(rewriter, cast, {floats, 0}, cast.output_shape(0)));
}

}  // namespace

void MoveWeightScales(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    if (!HasOnlyWeightsCoded(node)) return;
    const CodedWeights weights = *CodedWeights::Of(node);
    Layer layer = *Layer::Of(node);
    Tensor scales(DT_FLOAT, {std::ssize(weights.scales)});
    if (layer.scale || !scales.IsInitialized()) return;
    std::ranges::copy(weights.scales, scales.flat<float>().data());
    layer.scale = rewriter.AddConstant(node, scales);
    layer.weights = {rewriter.Add(node, "Cast", {weights.codes}, {{"DstT", DT_FLOAT}}), 0};
    layer.Replace(rewriter, node);
  });
}

void QuantizeActivations(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    if (node.type_string() == "Cast") return TakeIntegerProduct(rewriter, node);
    TakeFloatLayer(rewriter, node);
  });
}

}  // namespace runnel::internal
