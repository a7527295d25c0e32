#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterForwardConvolutionOps(OpRegistry& registry);
void RegisterBackwardConvolutionOps(OpRegistry& registry);

inline void RegisterConvolutionOps(OpRegistry& registry) {
  RegisterForwardConvolutionOps(registry);
  RegisterBackwardConvolutionOps(registry);
}

}  // namespace runnel::internal
