#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterConvolutionOps(OpRegistry& registry);

}  // namespace runnel::internal
