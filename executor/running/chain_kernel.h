#pragma once

#include "runnel/executor/planning/chain_layout.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// The kernel of a chain of layers. Its inputs are those of each layer in turn that come from
// outside, and its outputs are those of the layers that have one.
Kernel ChainKernel(ChainLayout layout);

}  // namespace runnel::internal
