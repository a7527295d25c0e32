#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterSoftmaxOps(OpRegistry& registry);
void RegisterLossOps(OpRegistry& registry);
void RegisterInTopKOps(OpRegistry& registry);
void RegisterPoolingOps(OpRegistry& registry);
void RegisterBatchNormOps(OpRegistry& registry);
void RegisterLayerNormOp(OpRegistry& registry);
void RegisterLocalResponseNormOps(OpRegistry& registry);
void RegisterFakeQuantOps(OpRegistry& registry);
void RegisterDequantizeOp(OpRegistry& registry);

inline void RegisterNnOps(OpRegistry& registry) {
  RegisterSoftmaxOps(registry);
  RegisterLossOps(registry);
  RegisterInTopKOps(registry);
  RegisterPoolingOps(registry);
  RegisterBatchNormOps(registry);
  RegisterLayerNormOp(registry);
  RegisterLocalResponseNormOps(registry);
  RegisterFakeQuantOps(registry);
  RegisterDequantizeOp(registry);
}

}  // namespace runnel::internal
