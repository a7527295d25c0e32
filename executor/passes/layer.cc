#include "runnel/executor/passes/layer.h"

#include <algorithm>

#include "runnel/executor/passes/narrow_weights.h"
#include "runnel/executor/passes/unused_constants.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {

absl::string_view Layer::FusedOp(absl::string_view op) {
  if (op == "Conv2D" || op == "_FusedConv2D") return "_FusedConv2D";
  if (op == "DepthwiseConv2dNative" || op == "_FusedDepthwiseConv2D")
    return "_FusedDepthwiseConv2D";
  if (op == "MatMul" || op == "BatchMatMul" || op == "BatchMatMulV2" || op == "BatchMatMulV3" ||
      op == "_FusedMatMul") {
    return "_FusedMatMul";
  }
  return {};
}

std::optional<Layer> Layer::Of(const Node& node) {
  const absl::string_view op = FusedOp(node.type_string());
  const AttrMap& attrs = node.attrs();
  if (op.empty()) return std::nullopt;
  const DataType type = node.output_type(0);
  if ((type != DT_FLOAT && type != DT_DOUBLE) || node.input_type(0) != type ||
      node.input_type(1) != type || node.output_shape(0).unknown_rank() ||
      attrs["data_format"].String() == "NCHW" || !attrs["packed_shape"].Ints().empty()) {
    return std::nullopt;
  }
  // The fused op broadcasts, so it would not refuse batches that turn out to differ.
  if (node.type_string() == "BatchMatMul" &&
      !(node.input(0).shape().IsFullyDefined() && node.input(1).shape().IsFullyDefined())) {
    return std::nullopt;
  }
  // Nor would it refuse a MatMul's operand that turns out to be a batch.
  if (node.type_string() == "MatMul" &&
      (node.input(0).shape().rank() != 2 || node.input(1).shape().rank() != 2)) {
    return std::nullopt;
  }
  Layer layer{op, node.input(0), node.input(1)};
  if (layer.is_product()) {
    layer.attrs.Set("transpose_a", attrs["transpose_a"].Bool() || attrs["adj_x"].Bool());
    layer.attrs.Set("transpose_b", attrs["transpose_b"].Bool() || attrs["adj_y"].Bool());
    for (const char* name : {"a_axes", "b_axes", "output_axes"}) {
      layer.attrs.Set(name, attrs[name].Ints());
    }
  } else {
    for (const char* name : {"strides", "padding", "explicit_paddings", "dilations"}) {
      layer.attrs.Set(name, attrs[name]);
    }
    if (attrs["rounds_points"].Bool()) layer.attrs.Set("rounds_points", true);
  }
  const Epilogue epilogue(attrs);
  if (epilogue.has_scale) layer.scale = node.input(epilogue.scale_input());
  if (epilogue.has_bias) layer.bias = node.input(epilogue.bias_input());
  if (epilogue.has_residual) layer.residual = node.input(epilogue.residual_input());
  layer.activation = epilogue.activation;
  layer.channels = node.output_shape(0).dim(-1);
  return layer;
}

bool Layer::has_fixed_weights() const { return IsConstantOrWidened(weights) || unpacking(); }

const Node* Layer::unpacking() const {
  const Node* node = weights.node;
  while (OnlyReshapes(*node)) node = node->input(0).node;
  return node->type_string() == kUnpackWeightsOp ? node : nullptr;
}

Node* Layer::Add(Rewriter& rewriter, const Node& like) const {
  Endpoints inputs = {input, weights};
  for (const std::optional<Endpoint>& part : {scale, bias, residual}) {
    if (part) inputs.push_back(*part);
  }
  Epilogue epilogue;
  epilogue.has_scale = scale.has_value();
  epilogue.has_bias = bias.has_value();
  epilogue.has_residual = residual.has_value();
  epilogue.activation = activation;
  AttrMap all_attrs = attrs;
  epilogue.WriteTo(all_attrs);
  return rewriter.Add(like, op, std::move(inputs), std::move(all_attrs));
}

void Layer::Replace(Rewriter& rewriter, Node& old) const {
  Node* fused = Add(rewriter, old);
  if (fused && fused->output_shape(0) == old.output_shape(0)) rewriter.Replace(old, {fused, 0});
}

bool ExtendLayer(Rewriter& rewriter, Node& node, int input,
                 absl::FunctionRef<bool(Layer&)> absorb) {
  const Endpoint source = BeforeReshape(rewriter, node.input(input));
  const PartialShape shape = node.input(input).shape();
  if (!rewriter.IsPrivate(source) || node.output_shape(0) != shape) return false;
  std::optional<Layer> layer = Layer::Of(*source.node);
  if (!layer || !absorb(*layer)) return false;
  if (layer->residual) layer->residual = Reshaped(rewriter, node, *layer->residual, source.shape());
  Node* fused = layer->Add(rewriter, node);
  if (!fused) return false;
  // With no reshape between, `shape` may be partial, and the new layer's may be better known.
  Endpoint result{fused, 0};
  if (source != node.input(input)) result = Reshaped(rewriter, node, result, shape);
  rewriter.Replace(node, result);
  ReleaseUnusedConstants(rewriter, *source.node);
  return true;
}

Endpoint BeforeReshape(const Rewriter& rewriter, const Endpoint& value) {
  return rewriter.IsPrivate(value) && OnlyReshapes(*value.node) ? value.node->input(0) : value;
}

Endpoint Reshaped(Rewriter& rewriter, const Node& like, const Endpoint& value,
                  const PartialShape& shape) {
  if (value.shape() == shape) return value;
  const Endpoint sizes =
      rewriter.AddConstant(like, MakeInts(DT_INT64, {shape.rank()}, shape.dim_sizes()));
  return {rewriter.Add(like, "Reshape", {value, sizes}), 0};
}

Endpoint Transposed(Rewriter& rewriter, const Node& like, const Endpoint& value, const Dims& axes) {
  if (std::ranges::is_sorted(axes)) return value;
  const Endpoint order = rewriter.AddConstant(like, MakeInts(DT_INT32, {std::ssize(axes)}, axes));
  return {rewriter.Add(like, "Transpose", {value, order}), 0};
}

}  // namespace runnel::internal
