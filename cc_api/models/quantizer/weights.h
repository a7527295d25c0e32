// Finding a node's weights, and rounding them to 8 bits.
#pragma once

#include <optional>
#include <vector>

#include "runnel/graph/node.h"

namespace runnel::internal::quantizer {

// A finite float constant that a product, a convolution or a gather reads.
struct Weights {
  static std::optional<Weights> Of(const Node& node);

  int input;  // Of the node.
  Tensor values;
  // The axes [first_axis, end_axis) count the channels. No sum runs along them.
  int first_axis;
  int end_axis;
  bool are_summed;  // Whether an output adds up a channel's weights, each times an input.

  int64_t channels() const;
};

// For each channel, the scale that takes its largest magnitude to 127. The shape broadcasts to the
// weights'.
Tensor ChannelScales(const Weights& weights);

// The weights divided by `scales`, each rounded up or down to an int8 from -127 to 127.
Tensor RoundWeights(const Weights& weights, const Tensor& scales);

// As the constructor, but throws if there is no memory.
Tensor Zeros(DataType type, const TensorShape& shape);

}  // namespace runnel::internal::quantizer
