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
void RegisterGroupNormOp(OpRegistry& registry);
void RegisterAttentionOp(OpRegistry& registry);
void RegisterLocalResponseNormOps(OpRegistry& registry);
void RegisterFakeQuantOps(OpRegistry& registry);
void RegisterBackwardLayerOps(OpRegistry& registry);
void RegisterBackwardPoolingOps(OpRegistry& registry);
void RegisterGlobalNormOps(OpRegistry& registry);
void RegisterDilationOps(OpRegistry& registry);
void RegisterArgmaxPoolingOps(OpRegistry& registry);
void RegisterFractionalPoolingOps(OpRegistry& registry);

inline void RegisterNnOps(OpRegistry& registry) {
  RegisterSoftmaxOps(registry);
  RegisterLossOps(registry);
  RegisterInTopKOps(registry);
  RegisterPoolingOps(registry);
  RegisterBatchNormOps(registry);
  RegisterLayerNormOp(registry);
  RegisterGroupNormOp(registry);
  RegisterAttentionOp(registry);
  RegisterLocalResponseNormOps(registry);
  RegisterFakeQuantOps(registry);
  RegisterBackwardLayerOps(registry);
  RegisterBackwardPoolingOps(registry);
  RegisterGlobalNormOps(registry);
  RegisterDilationOps(registry);
  RegisterArgmaxPoolingOps(registry);
  RegisterFractionalPoolingOps(registry);
}

}  // namespace runnel::internal
