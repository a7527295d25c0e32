#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCharacterOps(OpRegistry& registry);
void RegisterEncodingOps(OpRegistry& registry);
void RegisterHashingOps(OpRegistry& registry);
void RegisterNumberTextOps(OpRegistry& registry);
void RegisterPatternOps(OpRegistry& registry);
void RegisterTokenOps(OpRegistry& registry);

inline void RegisterStringOps(OpRegistry& registry) {
  RegisterCharacterOps(registry);
  RegisterEncodingOps(registry);
  RegisterHashingOps(registry);
  RegisterNumberTextOps(registry);
  RegisterPatternOps(registry);
  RegisterTokenOps(registry);
}

}  // namespace runnel::internal
