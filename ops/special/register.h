#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterBesselOps(OpRegistry& registry);
void RegisterIncompleteOps(OpRegistry& registry);
void RegisterIntegralOps(OpRegistry& registry);
void RegisterNextAfterOps(OpRegistry& registry);
void RegisterQuantileOps(OpRegistry& registry);
void RegisterZetaOps(OpRegistry& registry);

inline void RegisterSpecialOps(OpRegistry& registry) {
  RegisterBesselOps(registry);
  RegisterIncompleteOps(registry);
  RegisterIntegralOps(registry);
  RegisterNextAfterOps(registry);
  RegisterQuantileOps(registry);
  RegisterZetaOps(registry);
}

}  // namespace runnel::internal
