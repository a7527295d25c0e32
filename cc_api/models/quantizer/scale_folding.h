#pragma once

#include "runnel/graph/subgraph.h"

namespace runnel::internal::quantizer {

// Turns each product or convolution, with the batch norms and per-channel arithmetic that follow
// it, into the same standard op on scaled weights and at most one BiasAdd.
absl::Status FoldScalesIntoWeights(Subgraph& subgraph);

}  // namespace runnel::internal::quantizer
