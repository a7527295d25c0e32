#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterOptimizerOps(OpRegistry& registry);
void RegisterSliceAssignOps(OpRegistry& registry);
void RegisterVariableOps(OpRegistry& registry);
void RegisterVariableSliceOps(OpRegistry& registry);

inline void RegisterStateOps(OpRegistry& registry) {
  RegisterOptimizerOps(registry);
  RegisterSliceAssignOps(registry);
  RegisterVariableOps(registry);
  RegisterVariableSliceOps(registry);
}

}  // namespace runnel::internal
