#include <algorithm>
#include <cmath>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/compute/epilogue.h"

namespace runnel::internal {
namespace {

using simd::Activation;
using enum Activation::Kind;

constexpr std::pair<absl::string_view, Activation> kPlainActivations[] = {
    {"Relu", Activation::Relu()},
    {"Relu6", Activation::Relu6()},
    {"Tanh", {kTanh}},
    {"Sigmoid", {kSigmoid}},
    {"_Swish", {kSwish}},
    {"Elu", {kElu}},
    {"Selu", {kSelu}},
    {"Softplus", {kSoftplus}}};

// NaN unless `value` is a constant of one element that a float holds exactly.
float Bound(const Endpoint& value) {
  const auto constant = ConstantReals(value, 1);
  const float bound = constant ? static_cast<float>(constant->front()) : NAN;
  return constant && bound == constant->front() ? bound : NAN;
}

std::optional<Activation> ClampIfOrdered(float min, float max) {
  if (!(min <= max)) return std::nullopt;
  return Activation::Clamp(min, max);
}

// Two clamps in a row are one clamp.
bool Append(const Activation& next, Layer& layer) {
  const Activation first = layer.activation;
  if (first.kind == kNone) {
    layer.activation = next;
  } else if (first.kind == kClamp && next.kind == kClamp) {
    layer.activation = Activation::Clamp(std::clamp(first.min, next.min, next.max),
                                         std::clamp(first.max, next.min, next.max));
  } else {
    return false;
  }
  return true;
}

bool ExtendGroupNorm(Rewriter& rewriter, Node& node, int input, const Activation& activation) {
  const Endpoint source = BeforeReshape(rewriter, node.input(input));
  const Node& norm = *source.node;
  if (norm.type_string() != "_GroupNorm" || !rewriter.IsPrivate(source) ||
      Epilogue(norm.attrs()).activation.kind != kNone ||
      node.output_shape(0) != node.input(input).shape()) {
    return false;
  }
  AttrMap attrs = norm.attrs();
  Epilogue::WriteActivation(activation, attrs);
  Node* const fused = rewriter.Add(node, "_GroupNorm", norm.inputs(), std::move(attrs));
  if (fused) rewriter.Replace(node, Reshaped(rewriter, node, {fused, 0}, node.output_shape(0)));
  return fused != nullptr;
}

}  // namespace

std::optional<Activation> ActivationOf(const Node& node, int input) {
  constexpr float kInfinity = Activation::kInfinity;
  const std::string& op = node.type_string();
  if (op == "Maximum") return ClampIfOrdered(Bound(node.input(1 - input)), kInfinity);
  if (op == "Minimum") return ClampIfOrdered(-kInfinity, Bound(node.input(1 - input)));
  if (input != 0) return std::nullopt;
  if (op == "ClipByValue") return ClampIfOrdered(Bound(node.input(1)), Bound(node.input(2)));
  if (op == "LeakyRelu") return Activation::LeakyRelu(node.attrs()["alpha"].Float());
  if (op == "_Gelu") return Activation{node.attrs()["approximate"].Bool() ? kGeluTanh : kGelu};
  for (const auto& [name, activation] : kPlainActivations) {
    if (op == name) return activation;
  }
  return std::nullopt;
}

void FuseActivations(Rewriter& rewriter) {
  rewriter.ForEachNode({OpKind::kActivation, OpKind::kGate}, [&](Node& node) {
    for (int input = 0; input < std::min(2, node.num_inputs()); ++input) {
      const std::optional<Activation> activation = ActivationOf(node, input);
      const auto absorb = [&](Layer& layer) { return Append(*activation, layer); };
      if (activation && ExtendLayer(rewriter, node, input, absorb)) return;
      if (activation && ExtendGroupNorm(rewriter, node, input, *activation)) return;
    }
  });
}

}  // namespace runnel::internal
