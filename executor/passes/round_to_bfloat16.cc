// It goes through the graph three times: to choose the layers; backwards, to find the values that
// are only ever read rounded; and to rewrite. A node that then gives bfloat16 is followed by a Cast
// to float, which its readers look through, so that the Cast falls out of use.

#include <algorithm>
#include <bit>
#include <ranges>

#include "runnel/base/hash_tables.h"
#include "runnel/executor/passes/layer_size.h"
#include "runnel/executor/passes/narrow_weights.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/simd/bfloat16/kernels.h"

namespace runnel::internal {
namespace {

bool IsCast(const Node& node, DataType from, DataType to) {
  return node.type_string() == "Cast" && node.input_type(0) == from && node.output_type(0) == to &&
         node.control_inputs().empty();
}
bool IsWidened(const Endpoint& value) { return IsCast(*value.node, DT_BFLOAT16, DT_FLOAT); }
bool IsRounding(const Node& node) {
  return IsCast(node, DT_FLOAT, DT_BFLOAT16) && !node.attrs()["Truncate"].Bool();
}

// Whether rounding would leave the value as it is.
bool IsExact(const Endpoint& value) {
  const Tensor* const constant = ConstantOf(value);
  if (!constant) return IsWidened(value);
  return std::ranges::all_of(constant->flat<float>(),
                             [](float x) { return std::bit_cast<uint32_t>(x) << 16 == 0; });
}

// The ops that give the same whether their floats are rounded before or after.
enum class Move { kNone, kKeepsAll, kTakesPart };

Move MoveOf(const Node& node) {
  static constexpr absl::string_view kKeepAll[] = {
      "Reshape", "Squeeze",      "ExpandDims",   "Transpose", "ConcatV2",
      "Pad",     "DepthToSpace", "SpaceToDepth", "MirrorPad", "ResizeNearestNeighbor"};
  static constexpr absl::string_view kTakePart[] = {"MaxPool", "Slice", "StridedSlice"};
  if (node.num_outputs() != 1 || node.output_type(0) != DT_FLOAT) return Move::kNone;
  if (std::ranges::count(kKeepAll, node.type_string()) > 0) return Move::kKeepsAll;
  return std::ranges::count(kTakePart, node.type_string()) > 0 ? Move::kTakesPart : Move::kNone;
}

// Rounding reads four bytes and writes two for each element. A Cast, which is a step of its own and
// has no instruction for it, takes twice as long.
double RoundingNanoseconds(const PartialShape& shape) {
  return 20 + 6.0 * shape.num_elements() / simd::Core().bytes_per_nanosecond;
}

// Whether a product's right-hand side lies row by row, so that packing can round it quickly.
bool HasPlainWeights(const Layer& layer) {
  const std::vector<int64_t>& axes = layer.attrs["b_axes"].Ints();
  return layer.attrs["transpose_b"].Bool() != (axes.empty() || axes.back() + 1 == std::ssize(axes));
}

// Whether the node is a transposed convolution that is quicker on bfloat16, even after a Cast.
bool IsQuickerTransposed(const Node& node) {
  if (node.type_string() != "Conv2DBackpropInput" || node.output_type(0) != DT_FLOAT ||
      node.attrs()["data_format"].String() == "NCHW" || !ConstantOf(node.input(1)) ||
      node.input(2).shape().num_elements() <= 0 || node.output_shape(0).num_elements() <= 0) {
    return false;
  }
  const absl::StatusOr<ConvolutionGeometry> geometry = MeasureConvolution(
      ConvolutionForm::k2D, node.attrs(), node.output_shape(0), node.input(1).shape());
  if (!geometry.ok()) return false;
  const simd::ConvolutionShape shape = geometry->ToSimd();
  const simd::TileFamily& floats = simd::RealTiles(simd::Element::kFloat);
  const simd::TileFamily& tiles = simd::Bfloat16Kernels::Best().TilesFor(shape.input_channels);
  const double saved =
      ConvolutionFlops(shape) / simd::Core().flops_per_nanosecond * (1 - tiles.cost);
  return SuitsPhases(floats, shape) && saved > 4 * RoundingNanoseconds(node.input(2).shape());
}

class Rounder {
 public:
  Rounder(Rewriter& rewriter, bool may_round) : rewriter_(rewriter), may_round_(may_round) {}

  void Run() {
    std::vector<Node*> nodes;
    rewriter_.ForEachNode([&](Node& node) {
      nodes.push_back(&node);
      Choose(node);
    });
    if (layers_.empty() && winograd_.empty() && transposed_.empty()) return;
    for (Node* node : nodes | std::views::reverse) {
      if (IsOnlyReadRounded(*node)) rounded_.insert(node);
    }
    rewriter_.ForEachNode([&](Node& node) {
      if (layers_.contains(&node)) {
        RewriteLayer(node);
      } else if (winograd_.contains(&node)) {
        Layer layer = *Layer::Of(node);
        layer.attrs.Set("rounds_points", true);
        layer.Replace(rewriter_, node);
      } else if (transposed_.contains(&node)) {
        RewriteTransposed(node);
      } else if (rounded_.contains(&node)) {
        RewriteMove(node);
      } else if (IsRounding(node) && IsWidened(node.input(0))) {
        rewriter_.Replace(node, node.input(0).node->input(0));
      }
    });
  }

 private:
  // With kWinograd a layer still reads and writes floats.
  enum class Method { kFloat, kDirect, kWinograd };
  struct Chosen {
    bool is_depthwise;
    bool can_round_results;
    bool can_read_floats;
  };

  // Whether a value can be had in bfloat16 with no Cast.
  bool IsFree(const Endpoint& value) const {
    return IsWidened(value) || free_.contains(value.node);
  }

  // Whether the input is a matrix, whose floats the layer can round as it reads them.
  static bool ReadsRows(const LayerSize& size) {
    return !size.convolution || (size.convolution->is_pointwise() && !size.is_depthwise());
  }

  void Choose(Node& node) {
    if (may_round_ && MoveOf(node) != Move::kNone && IsFree(node.input(0))) free_.insert(&node);
    if (may_round_ && IsQuickerTransposed(node)) transposed_.insert(&node);
    const std::optional<Layer> layer = Layer::Of(node);
    if (!layer || layer->type() != DT_FLOAT) return;
    // Packing would round the scaled weights.
    if (!may_round_ && (layer->scale || !IsWidened(layer->input) || !IsExact(layer->weights)))
      return;
    const std::optional<LayerSize> size = LayerSize::Of(*layer, node.output_shape(0));
    const Method method = size ? Quickest(*layer, *size, node) : Method::kFloat;
    if (method == Method::kWinograd) winograd_.insert(&node);
    if (method != Method::kDirect) return;
    const bool only_clamps = simd::LayerOutput{.activation = layer->activation}.only_clamps();
    const Chosen chosen = {size->is_depthwise(), !size->is_depthwise() || only_clamps,
                           ReadsRows(*size)};
    layers_[&node] = chosen;
    if (may_round_ && chosen.can_round_results) free_.insert(&node);
  }

  Method Quickest(const Layer& layer, const LayerSize& size, Node& node) const {
    const simd::Bfloat16Kernels& kernels = simd::Bfloat16Kernels::Best();
    const bool is_constant = IsConstantOrWidened(layer.weights), is_free = IsFree(layer.input);
    if (size.is_depthwise()) {
      // It computes in float either way, and gains only by moving less.
      const bool gains = is_free && !layer.residual && size.count >= kernels.kLanes;
      return gains ? Method::kDirect : Method::kFloat;
    }
    double time = size.Nanoseconds(kernels.TilesFor(size.columns));
    // Between layers on bfloat16, one on floats has twice the bytes to read and to write.
    const auto is_layer = [](const Node* reader) { return Layer::Of(*reader).has_value(); };
    const bool leads_on =
        may_round_ && std::ranges::all_of(rewriter_.Consumers({&node, 0}), is_layer);
    time -= (is_free ? 1 : leads_on ? 0.5 : 0) * RoundingNanoseconds(node.output_shape(0));
    if (!is_free) time += (ReadsRows(size) ? 1 : 2) * RoundingNanoseconds(layer.input.shape());
    // Floats can often be read where they lie, but bfloat16 must always be packed.
    if (!is_constant) {
      const int passes = IsFree(layer.weights) ? 2 : HasPlainWeights(layer) ? 4 : 5;
      time += passes * RoundingNanoseconds(layer.weights.shape());
    }
    const double in_float = size.FloatNanoseconds(is_constant);
    // Winograd's algorithm rounds more, so it has to be clearly quicker.
    if (may_round_ && is_constant && size.convolution &&
        RoundingWinogradNanoseconds(*size.convolution) < 0.85 * std::min(time, in_float)) {
      return Method::kWinograd;
    }
    return time < in_float ? Method::kDirect : Method::kFloat;
  }

  bool IsOnlyReadRounded(Node& node) const {
    const auto layer = layers_.find(&node);
    const bool can_round = layer != layers_.end() ? layer->second.can_round_results
                                                  : may_round_ && MoveOf(node) != Move::kNone;
    if (!can_round) return false;
    const Endpoint value = {&node, 0};
    return std::ranges::all_of(rewriter_.Consumers(value), [&](const Node* reader) {
      if (IsRounding(*reader) || transposed_.contains(reader)) return true;
      if (!may_round_) return false;
      if (!layers_.contains(reader)) return rounded_.contains(reader);
      const Layer parts = *Layer::Of(*reader);
      return parts.scale != value && parts.bias != value &&
             (parts.weights != value || !layers_.at(reader).is_depthwise);
    });
  }

  Endpoint Rounded(const Endpoint& value, const Node& reader) {
    if (IsWidened(value)) return value.node->input(0);
    // A Cast waits for its reader's control inputs, so other readers cannot share it.
    Node* unshared = nullptr;
    Node*& cast = reader.control_inputs().empty() ? casts_[{value.node, value.index}] : unshared;
    if (!cast) cast = rewriter_.Add(reader, "Cast", {value}, {{"DstT", DT_BFLOAT16}});
    return {cast, 0};
  }

  void Replace(Node& old, Node* made) {
    if (made && made->output_type(0) == DT_BFLOAT16) {
      made = rewriter_.Add(old, "Cast", {{made, 0}}, {{"DstT", DT_FLOAT}});
    }
    if (made) rewriter_.Replace(old, {made, 0});
  }

  void RewriteLayer(Node& node) {
    Layer layer = *Layer::Of(node);
    const bool is_depthwise = layers_.at(&node).is_depthwise;
    layer.op = layer.is_product()           ? "_Bfloat16MatMul"
               : layer.op == "_FusedConv2D" ? "_Bfloat16Conv2D"
                                            : "_Bfloat16DepthwiseConv2D";
    if (IsWidened(layer.input) || !layers_.at(&node).can_read_floats)
      layer.input = Rounded(layer.input, node);
    // Packing rounds the weights, but a depthwise layer's stay floats.
    if (IsConstantOrWidened(layer.weights)) {
      const bool stays = ConstantOf(layer.weights) || (is_depthwise && IsWidened(layer.weights));
      if (!stays) layer.weights = layer.weights.node->input(0);
    } else if (!is_depthwise && (IsWidened(layer.weights) || !HasPlainWeights(layer))) {
      layer.weights = Rounded(layer.weights, node);
    }
    if (layer.residual && IsWidened(*layer.residual))
      layer.residual = Rounded(*layer.residual, node);
    layer.attrs.Set("T", rounded_.contains(&node) ? DT_BFLOAT16 : DT_FLOAT);
    Replace(node, layer.Add(rewriter_, node));
  }

  void RewriteTransposed(Node& node) {
    AttrMap attrs;
    for (const char* name : {"strides", "padding", "explicit_paddings", "dilations"})
      attrs.Set(name, node.attrs()[name]);
    Replace(node, rewriter_.Add(node, "_Bfloat16Conv2DBackpropInput",
                                {node.input(0), node.input(1), Rounded(node.input(2), node)},
                                std::move(attrs)));
  }

  void RewriteMove(Node& node) {
    if (MoveOf(node) == Move::kTakesPart && !IsWidened(node.input(0))) return;
    Endpoints inputs;
    for (const Endpoint& input : node.inputs()) {
      inputs.push_back(input.type() == DT_FLOAT ? Rounded(input, node) : input);
    }
    AttrMap attrs = node.attrs();
    attrs.Set("T", DT_BFLOAT16);
    const std::string& op = node.type_string();
    Replace(node, rewriter_.Add(node, op == "MaxPool" ? "_Bfloat16MaxPool" : op, std::move(inputs),
                                std::move(attrs)));
  }

  Rewriter& rewriter_;
  const bool may_round_;
  HashMap<const Node*, Chosen> layers_;
  HashSet<const Node*> winograd_;
  HashSet<const Node*> transposed_;
  HashSet<const Node*> free_;     // They could give bfloat16.
  HashSet<const Node*> rounded_;  // They will.
  HashMap<std::pair<const Node*, int>, Node*> casts_;
};

}  // namespace

void RoundToBfloat16(Rewriter& rewriter, bool may_round) { Rounder(rewriter, may_round).Run(); }

}  // namespace runnel::internal
