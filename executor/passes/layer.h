// What the passes that grow products and convolutions into fused ops share.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/executor/passes/rewriter.h"
#include "runnel/simd/elementwise/activation.h"

namespace runnel::internal {

// A product, or a convolution with channels last, of floats or doubles, as the parts of its fused
// op. A pass reads one from a node, changes some parts, and adds the result to the graph.
struct Layer {
  static std::optional<Layer> Of(const Node& node);
  // The fused form of an op; empty if it has none.
  static absl::string_view FusedOp(absl::string_view op);

  // Whether the weights are known before any run, in whatever form.
  bool has_fixed_weights() const;
  // The _UnpackWeights node that they come from, perhaps by way of reshapes; or null.
  const Node* unpacking() const;

  DataType type() const { return input.type(); }
  bool is_product() const { return op == "_FusedMatMul"; }
  bool has_activation() const { return activation.kind != simd::Activation::Kind::kNone; }

  // Null if the op refuses these parts.
  Node* Add(Rewriter& rewriter, const Node& like) const;
  // Puts the layer in the place of `old`, if it gives the same shape.
  void Replace(Rewriter& rewriter, Node& old) const;

  absl::string_view op;
  Endpoint input;
  Endpoint weights;
  AttrMap attrs;  // All but the epilogue's.
  std::optional<Endpoint> scale;
  std::optional<Endpoint> bias;
  std::optional<Endpoint> residual;
  simd::Activation activation;
  int64_t channels = kUnknownDim;
};

// Makes `node` part of the layer that gives its input `input`, if nothing else reads that layer
// and `absorb` succeeds in changing it so. A reshape may stand between the two, and the layer's
// channels are then still its own last axis. Returns whether the graph changed.
bool ExtendLayer(Rewriter& rewriter, Node& node, int input, absl::FunctionRef<bool(Layer&)> absorb);

// What `node` does to its input `input`, if it is an activation.
std::optional<simd::Activation> ActivationOf(const Node& node, int input);

// Adds the amounts of a Pad or PadV2 to a convolution's attrs. Returns whether that can be done.
bool AddPadding(const Node& pad, AttrMap& attrs);

// The input of a private node that only gives it another shape; otherwise `value` itself.
Endpoint BeforeReshape(const Rewriter& rewriter, const Endpoint& value);
// `value` under the fully defined `shape`, which has as many elements.
Endpoint Reshaped(Rewriter& rewriter, const Node& like, const Endpoint& value,
                  const PartialShape& shape);
// `value` with its axes in this order.
Endpoint Transposed(Rewriter& rewriter, const Node& like, const Endpoint& value, const Dims& axes);

}  // namespace runnel::internal
