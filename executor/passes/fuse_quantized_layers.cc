// A layer whose input and weights are dequantised becomes one that multiplies their codes. It takes
// in the quantise that follows it, and then an addition of other codes.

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

// The node that may absorb `value`, or null.
Node* OnlyReader(const Rewriter& rewriter, const Endpoint& value) {
  if (!rewriter.IsPrivate(value)) return nullptr;
  Node* const reader = rewriter.Consumers(value).at(0);
  return reader->num_outputs() == 1 && reader->control_inputs().empty() ? reader : nullptr;
}

bool IsClampOrNone(const Activation& activation) {
  return activation.kind == Activation::Kind::kNone || activation.kind == Activation::Kind::kClamp;
}

// The codes that are left after a clamp and then a quantise.
Activation ClampToCodes(const Activation& clamp, const Grid& grid) {
  const auto code = [&](float x) {
    return std::clamp(std::nearbyint(x / grid.scale) + grid.zero, grid.low, grid.high);
  };
  return Activation::Clamp(code(clamp.min), code(clamp.max));
}

// Applies `combine` to each of `values` and its element of a constant.
template <typename Combine>
bool Apply(const Endpoint& constant, std::vector<float>& values, Combine combine) {
  const auto elements = ConstantReals(constant, std::ssize(values));
  if (elements) std::ranges::transform(values, *elements, values.begin(), combine);
  return elements.has_value();
}

// The layer with float results that `node` is, but for its input.
std::optional<ByteLayer> Describe(const Node& node, const Grid& input) {
  std::optional<CodedWeights> weights = CodedWeights::Of(node);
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
  if (is_product) layer.attrs.Set("transpose_b", fused->attrs["transpose_b"]);
  for (const char* name : {"strides", "padding", "explicit_paddings", "dilations", "data_format"}) {
    if (!is_product) layer.attrs.Set(name, node.attrs()[name]);
  }
  if (!fused) {
    if (!Rewriter::Constant(node.input(0))) return std::nullopt;
    layer.op = "_QuantizedConv2DTranspose";
    layer.attrs.Set("output_shape", node.output_shape(0));
    return layer;
  }
  layer.op = Text("_Quantized", fused->op.substr(absl::string_view("_Fused").size()));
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
  if (layer.op == "_QuantizedMatMul" || layer.op == "_QuantizedConv2DTranspose") return;
  const Node& pad = *layer.inputs[0].node;
  const Tensor* const code =
      pad.type_string() == "PadV2" ? Rewriter::Constant(pad.input(2)) : nullptr;
  const auto zero = static_cast<char>(layer.epilogue.input_zero);
  if (code ? code->tensor_data() != std::string(1, zero)
           : pad.type_string() != "Pad" || zero != 0) {
    return;
  }
  if (AddPadding(pad, layer.attrs)) layer.inputs[0] = pad.input(0);
}

void FuseLayer(Rewriter& rewriter, Node& node) {
  if (!TakesCodes(node) || !node.control_inputs().empty()) return;
  const Endpoint input = node.input(node.type_string() == "Conv2DBackpropInput" ? 2 : 0);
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
  // Only products add a float residual or give floats quickly.
  if (!gives_codes && layer->op == "_QuantizedDepthwiseConv2D") return;
  if (gives_codes) last = quantizer->first;

  const std::optional<Coded> coded = Coded::Dequantized(input);
  layer->inputs[0] = coded ? coded->input : Quantize(rewriter, node, input, *grid);
  AbsorbPadding(*layer);
  Endpoint fused{layer->Add(rewriter, node), 0};
  if (!fused.node || fused.shape() != node.output_shape(0)) return;
  fused = Reshaped(rewriter, *last, fused, last->output_shape(0));
  if (fused.type() != last->output_type(0))
    fused = Dequantize(rewriter, *last, fused, quantizer->second);
  rewriter.Replace(*last, fused);
}

// Whether `value` is read only by the next of some nodes that each have one such input, up to
// `end`.
bool LeadsOnlyTo(const Rewriter& rewriter, Endpoint value, const Node& end) {
  for (int i = 0; i < 2 * kQuantizeNodes && value.node && value.node != &end; ++i) {
    value = {OnlyReader(rewriter, value), 0};
  }
  return value.node == &end;
}

void FuseAddition(Rewriter& rewriter, Node& node) {
  if (node.num_outputs() != 1) return;
  std::optional<Coded> sum = Coded::Quantized({&node, 0});
  if (!sum) sum = Coded::FakeQuantized({&node, 0});
  if (!sum) return;
  const Node* add = sum->input.node;
  const Activation clamp =
      add->num_inputs() == 0 ? Activation() : ActivationOf(*add, 0).value_or(Activation());
  if (clamp.kind == Activation::Kind::kClamp) add = add->input(0).node;
  if (add->type_string() != "AddV2" && add->type_string() != "Add") return;
  for (const int side : {1, 0}) {
    const std::optional<Coded> own = Coded::Dequantized(add->input(side));
    const std::optional<Coded> other = Coded::Dequantized(add->input(1 - side));
    if (!own || !other) return;
    const Node& source = *own->input.node;
    const PartialShape& shape = node.output_shape(0);
    if ((source.type_string() != "_QuantizedConv2D" &&
         source.type_string() != "_QuantizedMatMul") ||
        source.num_inputs() > ByteEpilogue::kResidual || !shape.IsFullyDefined() ||
        own->input.shape() != shape || other->input.shape() != shape ||
        !LeadsOnlyTo(rewriter, own->input, node)) {
      continue;
    }
    ByteLayer layer{source.type_string(),
                    {source.input(0), source.input(1), other->input},
                    source.attrs(),
                    ByteEpilogue(source.attrs())};
    const Grid& grid = sum->grid;
    const Activation codes = ClampToCodes(clamp, grid);
    const float own_scale = own->grid.scale / grid.scale;
    layer.epilogue.output_type = grid.type;
    layer.epilogue.residual_type = other->grid.type;
    layer.epilogue.addition = {
        {other->grid.type == DT_INT8, static_cast<int32_t>(other->grid.zero)},
        own_scale,
        other->grid.scale / grid.scale,
        grid.zero - own->grid.zero * own_scale,
        codes.min,
        codes.max};
    const Endpoint fused{layer.Add(rewriter, source), 0};
    if (!fused.node) return;
    return rewriter.Replace(
        node, IsByte(node.output_type(0)) ? fused : Dequantize(rewriter, node, fused, grid));
  }
}

}  // namespace

void FuseQuantizedLayers(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) { FuseLayer(rewriter, node); });
  rewriter.ForEachNode([&](Node& node) { FuseAddition(rewriter, node); });
}

}  // namespace runnel::internal
