// The kernel of every pooling op.
#pragma once

#include "runnel/ops/compute/window.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

enum class PoolKind { kMax, kAverage };

// Pools input 0, of shape [images, planes, height, width, channels], into output 0. Every size must
// be known, and the dilations 1. Padding takes no part in a maximum or in an average. No
// maximum of floats is less than `floor`.
Kernel MakePoolKernel(KernelSetup& s, PoolKind kind, int64_t images,
                      const std::array<WindowAxis, 3>& axes, int64_t channels, double floor);

}  // namespace runnel::internal
