#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterBackwardArrayOps(OpRegistry& registry);
void RegisterBackwardConvolutionOps(OpRegistry& registry);
void RegisterBackwardElementwiseOps(OpRegistry& registry);
void RegisterBackwardLayerOps(OpRegistry& registry);
void RegisterBackwardPoolingOps(OpRegistry& registry);

inline void RegisterBackwardOps(OpRegistry& registry) {
  RegisterBackwardArrayOps(registry);
  RegisterBackwardConvolutionOps(registry);
  RegisterBackwardElementwiseOps(registry);
  RegisterBackwardLayerOps(registry);
  RegisterBackwardPoolingOps(registry);
}

}  // namespace runnel::internal
