#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterSwitchOps(OpRegistry& registry);
void RegisterFunctionOps(OpRegistry& registry);
void RegisterReportOps(OpRegistry& registry);
void RegisterConditionOps(OpRegistry& registry);

inline void RegisterControlOps(OpRegistry& registry) {
  RegisterSwitchOps(registry);
  RegisterFunctionOps(registry);
  RegisterReportOps(registry);
  RegisterConditionOps(registry);
}

}  // namespace runnel::internal
