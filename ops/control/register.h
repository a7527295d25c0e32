#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterSwitchOps(OpRegistry& registry);
void RegisterFunctionOps(OpRegistry& registry);

inline void RegisterControlOps(OpRegistry& registry) {
  RegisterSwitchOps(registry);
  RegisterFunctionOps(registry);
}

}  // namespace runnel::internal
