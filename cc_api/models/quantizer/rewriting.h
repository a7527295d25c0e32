#pragma once

#include "runnel/cc_api/models/quantizer/calibration.h"

namespace runnel::internal::quantizer {

// Rounds the activations of `plan`, the weights and biases of its layers, and all other large
// weights, also those in loops and branches. Returns how many tensors of weights it has written.
// The subgraph is then a sketch, and `plan` no longer fits it.
absl::StatusOr<int> WriteIntegers(Subgraph& subgraph, const IntegerPlan& plan,
                                  const Scales& scales);

}  // namespace runnel::internal::quantizer
