#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterEinsumOps(OpRegistry& registry);
void RegisterMatMulOps(OpRegistry& registry);

inline void RegisterProductOps(OpRegistry& registry) {
  RegisterMatMulOps(registry);
  RegisterEinsumOps(registry);
}

}  // namespace runnel::internal
