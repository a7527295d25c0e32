#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterListItemOps(OpRegistry& registry);
void RegisterListBatchOps(OpRegistry& registry);
void RegisterTensorArrayOps(OpRegistry& registry);
void RegisterIntermediateOps(OpRegistry& registry);
void RegisterOldContainerOps(OpRegistry& registry);

inline void RegisterListOps(OpRegistry& registry) {
  RegisterListItemOps(registry);
  RegisterListBatchOps(registry);
  RegisterTensorArrayOps(registry);
  RegisterIntermediateOps(registry);
  RegisterOldContainerOps(registry);
}

}  // namespace runnel::internal
