// The kernel of every gradient of pooling.
#pragma once

#include "runnel/ops/compute/window.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// The last is the gradient of the first: it picks from a tensor of the input's shape.
enum class PoolGradientKind { kMax, kAverage, kMaxSecondOrder };

// For float or double. The gradient is input 1 for an average, and otherwise input 2, with the
// image as input 0. Where a window's maximum occurs twice, the first gets the gradient.
Kernel MakePoolGradientKernel(KernelSetup& s, PoolGradientKind kind, const Window& window);

}  // namespace runnel::internal
