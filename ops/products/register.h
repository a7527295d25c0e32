#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterEinsumOps(OpRegistry& registry);
void RegisterMatMulOps(OpRegistry& registry);
void RegisterUnpackWeightsOp(OpRegistry& registry);

inline void RegisterProductOps(OpRegistry& registry) {
  RegisterMatMulOps(registry);
  RegisterEinsumOps(registry);
  RegisterUnpackWeightsOp(registry);
}

}  // namespace runnel::internal
