#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCodingOps(OpRegistry& registry);
void RegisterResizingOps(OpRegistry& registry);
void RegisterSuppressionOps(OpRegistry& registry);
void RegisterColorSpaceOps(OpRegistry& registry);

inline void RegisterImageOps(OpRegistry& registry) {
  RegisterCodingOps(registry);
  RegisterResizingOps(registry);
  RegisterSuppressionOps(registry);
  RegisterColorSpaceOps(registry);
}

}  // namespace runnel::internal
