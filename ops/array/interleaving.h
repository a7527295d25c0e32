// Joining and cutting tensors whose parts alternate every few bytes, as on the last axis.
#pragma once

#include <cstdint>

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Each of `rows` rows of output 0 is a row of each of `count` inputs in turn, from input `first`
// on. Gives no kernel unless vector shuffles suit the sizes.
Kernel InterleavingKernel(KernelSetup& s, int first, int count, int64_t rows);

// The same for the inverse, from one input to all the outputs.
Kernel DeinterleavingKernel(KernelSetup& s, int input, int64_t rows);

}  // namespace runnel::internal
