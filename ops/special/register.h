#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterBesselOps(OpRegistry& registry);
void RegisterIncompleteBetaOps(OpRegistry& registry);
void RegisterIncompleteGammaOps(OpRegistry& registry);
void RegisterIntegralOps(OpRegistry& registry);
void RegisterNextAfterOps(OpRegistry& registry);
void RegisterQuantileOps(OpRegistry& registry);
void RegisterZetaOps(OpRegistry& registry);

inline void RegisterSpecialOps(OpRegistry& registry) {
  RegisterBesselOps(registry);
  RegisterIncompleteBetaOps(registry);
  RegisterIncompleteGammaOps(registry);
  RegisterIntegralOps(registry);
  RegisterNextAfterOps(registry);
  RegisterQuantileOps(registry);
  RegisterZetaOps(registry);
}

}  // namespace runnel::internal
