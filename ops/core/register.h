#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterSourceOps(OpRegistry& registry);
void RegisterIdentityOps(OpRegistry& registry);

inline void RegisterCoreOps(OpRegistry& registry) {
  RegisterSourceOps(registry);
  RegisterIdentityOps(registry);
}

}  // namespace runnel::internal
