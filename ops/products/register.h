#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterMatMulOps(OpRegistry& registry);

inline void RegisterProductOps(OpRegistry& registry) { RegisterMatMulOps(registry); }

}  // namespace runnel::internal
