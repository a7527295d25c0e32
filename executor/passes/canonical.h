// The canonical form of a graph: one addition, one product, one reshape, and so on. TensorFlow has
// several ops for each. Passes see a node through OpOf, so the graph itself keeps the ops that the
// user wrote, for errors and profiles.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runnel/graph/node.h"

namespace runnel::internal {

enum class OpKind : uint8_t {
  kOther,
  kAdd,  // Of two operands that broadcast. BiasAdd with channels last, and AddN of two, are such.
  kSubtract,
  kMultiply,
  kDivide,
  kNegate,
  kReciprocal,
  kSquare,
  kPower,
  kSquaredDifference,
  kSqrt,
  kRsqrt,
  kGate,        // Erf, Erfc, Tanh or Sigmoid, any of which may also be an activation.
  kActivation,  // Any other op that a layer may end with.
  kSelect,      // Of three operands that broadcast.
  kCast,
  kMean,
  kSoftmax,
  kBatchNorm,
  kProduct,  // Of matrices or batches of them, fused or not.
  kEinsum,
  kConvolution,  // In two dimensions, depthwise or not, fused or not.
  kReshape,      // Also Squeeze and ExpandDims.
  kTranspose,
  kRepeat,  // Tile or BroadcastTo.
  kPad,     // With zeros, or with a given value.
  kSlice,   // Of any kind, and the splits.
  kShape,
  kLoop,
};

// A set of those.
class OpKinds {
 public:
  constexpr OpKinds(OpKind op) : bits_(uint32_t{1} << static_cast<int>(op)) {}
  constexpr OpKinds(std::initializer_list<OpKind> ops) {
    for (const OpKind op : ops) Add(op);
  }

  constexpr void Add(OpKinds other) { bits_ |= other.bits_; }
  constexpr bool Meets(OpKinds other) const { return (bits_ & other.bits_) != 0; }

 private:
  uint32_t bits_ = 0;
};

inline constexpr OpKinds kLayerOps = {OpKind::kProduct, OpKind::kConvolution};

OpKind KindOf(const Node& node);

// The value of a Const that waits for no control edge; null for anything else.
const Tensor* ConstantOf(const Endpoint& value);
// The elements of a float or double constant, if it has `count` of them.
std::optional<std::vector<double>> ConstantReals(const Endpoint& value, int64_t count);
// The elements of an int32 or int64 constant, if it has `count` of them.
std::optional<Dims> ConstantInts(const Endpoint& value, int64_t count);
// A float or double constant of one element that adds no dimension to a tensor of rank `rank`.
std::optional<double> ConstantScalar(const Endpoint& value, int rank);

// The permutation of a Transpose, with no negative axis, if it is a constant that shape inference
// has checked against the input.
std::optional<Dims> PermutationOf(const Node& node);
// Whether the node gives its input another shape, with nothing left to check while running.
bool OnlyReshapes(const Node& node);

}  // namespace runnel::internal
