// The first half of every normalisation: a mean and a variance, or a mean square.
#pragma once

#include <optional>

#include "runnel/graph/node.h"

namespace runnel::internal {

struct Statistics {
  // For a node that is the Sqrt or Rsqrt of a variance and an epsilon, or the Reshape with which
  // Keras 2 ends a layer norm.
  static std::optional<Statistics> EndingAt(Node& node);

  bool is_centered() const { return mean.node || standardized.node; }

  Endpoint x;
  Dims axes;  // Those that are reduced: sorted, and not negative.
  double epsilon = 0;
  // Those that the graph lacks are null.
  Endpoint mean;
  Endpoint root;          // sqrt(variance + epsilon)
  Endpoint inverse_root;  // Its reciprocal.
  Endpoint standardized;  // (x - mean) / root
};

}  // namespace runnel::internal
