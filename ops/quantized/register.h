// TensorFlow's quantised ops, and the internal ops in 8 bits that only rewrites make.
#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterByteLayerOps(OpRegistry& registry);
void RegisterByteBatchProductOp(OpRegistry& registry);
void RegisterByteElementwiseOps(OpRegistry& registry);
void RegisterDequantizeOp(OpRegistry& registry);
void RegisterQuantizeOps(OpRegistry& registry);
void RegisterSimulatedQuantizationOps(OpRegistry& registry);
void RegisterRequantizeOps(OpRegistry& registry);
void RegisterRangedProductOps(OpRegistry& registry);
void RegisterRangedArithmeticOps(OpRegistry& registry);
void RegisterRangedPoolingOps(OpRegistry& registry);
void RegisterRangedMovementOps(OpRegistry& registry);
void RegisterRangedResizingOps(OpRegistry& registry);
void RegisterRangedNormOps(OpRegistry& registry);

inline void RegisterQuantizedOps(OpRegistry& registry) {
  RegisterByteLayerOps(registry);
  RegisterByteBatchProductOp(registry);
  RegisterByteElementwiseOps(registry);
  RegisterDequantizeOp(registry);
  RegisterQuantizeOps(registry);
  RegisterSimulatedQuantizationOps(registry);
  RegisterRequantizeOps(registry);
  RegisterRangedProductOps(registry);
  RegisterRangedArithmeticOps(registry);
  RegisterRangedPoolingOps(registry);
  RegisterRangedMovementOps(registry);
  RegisterRangedResizingOps(registry);
  RegisterRangedNormOps(registry);
}

}  // namespace runnel::internal
