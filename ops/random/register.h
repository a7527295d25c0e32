#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCandidateSamplingOps(OpRegistry& registry);
void RegisterParameterizedRandomOps(OpRegistry& registry);
void RegisterPlainRandomOps(OpRegistry& registry);

inline void RegisterRandomOps(OpRegistry& registry) {
  RegisterCandidateSamplingOps(registry);
  RegisterParameterizedRandomOps(registry);
  RegisterPlainRandomOps(registry);
}

}  // namespace runnel::internal
