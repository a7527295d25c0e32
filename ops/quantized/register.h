// The internal ops that compute in 8 bits. Only rewrites make them.
#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterByteLayerOps(OpRegistry& registry);
void RegisterByteElementwiseOps(OpRegistry& registry);

inline void RegisterQuantizedOps(OpRegistry& registry) {
  RegisterByteLayerOps(registry);
  RegisterByteElementwiseOps(registry);
}

}  // namespace runnel::internal
