// The internal ops that compute in 8 bits. Only rewrites make them.
#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterByteLayerOps(OpRegistry& registry);
void RegisterByteBatchProductOp(OpRegistry& registry);
void RegisterByteElementwiseOps(OpRegistry& registry);

inline void RegisterQuantizedOps(OpRegistry& registry) {
  RegisterByteLayerOps(registry);
  RegisterByteBatchProductOp(registry);
  RegisterByteElementwiseOps(registry);
}

}  // namespace runnel::internal
