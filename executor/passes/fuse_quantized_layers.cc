// A layer whose input and weights are dequantised becomes one that multiplies their codes. It takes
// in the quantise that follows it.

#include <algorithm>
#include <cmath>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/ops/quantized/byte_epilogue.h"

namespace runnel::internal {
namespace {

using simd::Activation;

// The nodes of a quantise, from its division to its cast.
constexpr int kQuantizeNodes = 5;
// A scale becomes a vector, so a product with an absurd number of columns is left alone.
constexpr int64_t kMaxColumns = 1 << 20;

struct ByteLayer {
  Node* Add(Rewriter& rewriter, const Node& like) {
    epilogue.WriteTo(attrs);
    return rewriter.Add(like, op, inputs, attrs);
  }

  std::string op;
  Endpoints inputs;
  AttrMap attrs;
  ByteEpilogue epilogue;
};

bool IsClampOrNone(const Activation& activation) {
  return activation.kind == Activation::Kind::kNone || activation.kind == Activation::Kind::kClamp;
}

// Applies `combine` to each of `values` and its element of a constant.
template <typename Combine>
bool Apply(const Endpoint& constant, std::vector<float>& values, Combine combine) {
  const auto elements = ConstantReals(constant, std::ssize(values));
  if (elements) std::ranges::transform(values, *elements, values.begin(), combine);
  return elements.has_value();
}

// The right-hand side of a product, as if it were weights, if it is dequantised during the run.
std::optional<CodedWeights> CodedOperand(const Node& node) {
  const std::optional<Layer> layer = Layer::Of(node);
  if (!layer || !layer->is_product() || layer->attrs["transpose_a"].Bool()) return std::nullopt;
  const std::optional<Coded> b = Coded::Dequantized(layer->weights);
  const int64_t columns = node.output_shape(0).dim(-1);
  if (!b || columns < 1 || columns > kMaxColumns) return std::nullopt;
  return CodedWeights{b->input, std::vector(columns, b->grid.scale),
                      std::vector(columns, static_cast<int64_t>(b->grid.zero))};
}

// The layer with float results that `node` is, but for its input.
std::optional<ByteLayer> Describe(const Node& node, const Grid& input) {
  std::optional<CodedWeights> weights = CodedWeights::Of(node);
  const bool is_constant = weights.has_value();
  if (!is_constant) weights = CodedOperand(node);
  if (!weights) return std::nullopt;
  ByteLayer layer{.inputs = {{}, weights->codes}};
  ByteEpilogue& epilogue = layer.epilogue;
  epilogue.input_zero = static_cast<int32_t>(input.zero);
  epilogue.weight_zeros = std::move(weights->zeros);
  epilogue.scales = std::move(weights->scales);
  for (float& scale : epilogue.scales) scale *= input.scale;
  epilogue.biases.resize(epilogue.scales.size());
  const std::optional<Layer> fused = Layer::Of(node);
  const bool is_product = fused && fused->is_product();
  for (const char* name : {"a_axes", "b_axes", "output_axes"}) {
    if (!node.attrs()[name].Ints().empty()) return std::nullopt;
  }
  if (is_product) layer.attrs.Set("transpose_b", fused->attrs["transpose_b"]);
  for (const char* name : {"strides", "padding", "explicit_paddings", "dilations", "data_format"}) {
    if (!is_product) layer.attrs.Set(name, node.attrs()[name]);
  }
  if (!fused) {
    if (!ConstantOf(node.input(0))) return std::nullopt;
    layer.op = "_QuantizedConv2DTranspose";
    layer.attrs.Set("output_shape", node.output_shape(0));
    return layer;
  }
  layer.op = Text("_Quantized", fused->op.substr(absl::string_view("_Fused").size()));
  if (!is_constant) layer.op = "_QuantizedBatchMatMul";
  if (fused->scale && !Apply(*fused->scale, epilogue.scales, std::multiplies())) return {};
  if (fused->bias && !Apply(*fused->bias, epilogue.biases, std::plus())) return {};
  epilogue.activation = fused->activation;
  if (fused->residual) {
    layer.inputs.push_back(*fused->residual);
    epilogue.residual_type = DT_FLOAT;
  }
  return layer;
}

// Takes in a bias and an activation that the float layer has left. Returns whether `next` was one.
bool Absorb(const Node& next, const Endpoint& value, ByteEpilogue& epilogue) {
  if (epilogue.activation.kind != Activation::Kind::kNone || next.input(0) != value ||
      next.output_shape(0) != value.shape()) {
    return false;
  }
  if (const std::optional<Activation> activation = ActivationOf(next, 0)) {
    epilogue.activation = *activation;
    return true;
  }
  const bool adds =
      next.type_string() == "AddV2" ||
      (next.type_string() == "BiasAdd" && next.attrs()["data_format"].String() == "NHWC");
  return adds && next.input(1).shape().rank() == 1 &&
         Apply(next.input(1), epilogue.biases, std::plus());
}

// The last node of the quantise or the FakeQuant op that alone reads `value`, and its grid.
std::optional<std::pair<Node*, Grid>> QuantizerOf(const Rewriter& rewriter, const Endpoint& value) {
  Endpoint end = value;
  for (int i = 0; i < kQuantizeNodes; ++i) {
    end = {OnlyReader(rewriter, end), 0};
    if (!end.node) break;
    const std::optional<Coded> coded =
        IsByte(end.type()) ? Coded::Quantized(end) : Coded::FakeQuantized(end);
    if (coded && coded->input == value) return std::pair(end.node, coded->grid);
  }
  return std::nullopt;
}

// Makes the results codes, unless a result could then be NaN.
bool Requantize(const Grid& grid, ByteEpilogue& epilogue) {
  ByteEpilogue coded = epilogue;
  for (float& scale : coded.scales) scale /= grid.scale;
  for (float& bias : coded.biases) bias = bias / grid.scale + grid.zero;
  const auto is_finite = [](float x) { return std::isfinite(x); };
  if (!IsClampOrNone(coded.activation) || coded.residual_type != DT_INVALID ||
      !std::ranges::all_of(coded.scales, is_finite) ||
      !std::ranges::all_of(coded.biases, is_finite)) {
    return false;
  }
  coded.activation = ClampToCodes(coded.activation, grid);
  coded.output_type = grid.type;
  epilogue = std::move(coded);
  return true;
}

// Has a convolution pad its own input, in place of an op that pads it with its zero point.
void AbsorbPadding(ByteLayer& layer) {
  if (!layer.op.ends_with("Conv2D")) return;
  const Node& pad = *layer.inputs[0].node;
  const Tensor* const code = pad.type_string() == "PadV2" ? ConstantOf(pad.input(2)) : nullptr;
  const auto zero = static_cast<char>(layer.epilogue.input_zero);
  if (code ? code->tensor_data() != std::string(1, zero)
           : pad.type_string() != "Pad" || zero != 0) {
    return;
  }
  if (AddPadding(pad, layer.attrs)) layer.inputs[0] = pad.input(0);
}

void FuseLayer(Rewriter& rewriter, Node& node, bool only_between_codes) {
  const bool is_transposed = node.type_string() == "Conv2DBackpropInput";
  if (!(is_transposed || Layer::Of(node)) || !node.control_inputs().empty()) return;
  const Endpoint input = node.input(is_transposed ? 2 : 0);
  const std::optional<Coded> coded = Coded::Dequantized(input);
  if (only_between_codes && !coded) return;
  const std::optional<Grid> grid = GridOf(input);
  std::optional<ByteLayer> layer = grid ? Describe(node, *grid) : std::nullopt;
  if (!layer) return;
  Node* last = &node;
  while (Node* const next = OnlyReader(rewriter, {last, 0})) {
    if (!Absorb(*next, {last, 0}, layer->epilogue)) break;
    last = next;
  }
  // A dense layer on a sequence is a product between two reshapes.
  Endpoint result{last, 0};
  if (Node* const next = OnlyReader(rewriter, result);
      next && BeforeReshape(rewriter, {next, 0}) == result) {
    result.node = next;
  }
  const auto quantizer = QuantizerOf(rewriter, result);
  const bool gives_codes = quantizer && Requantize(quantizer->second, layer->epilogue);
  // The depthwise kernel gives only codes, and a product for each channel would be slow.
  if (!gives_codes && (only_between_codes || layer->op == "_QuantizedDepthwiseConv2D")) return;
  if (gives_codes) last = quantizer->first;

  layer->inputs[0] = coded ? coded->input : Quantize(rewriter, node, input, *grid);
  AbsorbPadding(*layer);
  Endpoint fused{layer->Add(rewriter, node), 0};
  if (!fused.node || fused.shape() != node.output_shape(0)) return;
  fused = Reshaped(rewriter, *last, fused, last->output_shape(0));
  if (fused.type() != last->output_type(0))
    fused = Dequantize(rewriter, *last, fused, quantizer->second);
  rewriter.Replace(*last, fused);
}

}  // namespace

void FuseLayersBetweenCodes(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) { FuseLayer(rewriter, node, /*only_between_codes=*/true); });
}

void FuseQuantizedLayers(Rewriter& rewriter) {
  rewriter.ForEachNode(
      [&](Node& node) { FuseLayer(rewriter, node, /*only_between_codes=*/false); });
}

}  // namespace runnel::internal
