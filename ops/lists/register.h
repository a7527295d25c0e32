#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterListItemOps(OpRegistry& registry);
void RegisterListBatchOps(OpRegistry& registry);
void RegisterTensorArrayOps(OpRegistry& registry);
void RegisterIntermediateOps(OpRegistry& registry);

inline void RegisterListOps(OpRegistry& registry) {
  RegisterListItemOps(registry);
  RegisterListBatchOps(registry);
  RegisterTensorArrayOps(registry);
  RegisterIntermediateOps(registry);
}

}  // namespace runnel::internal
