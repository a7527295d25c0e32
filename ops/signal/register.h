#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterComplexOps(OpRegistry& registry);
void RegisterTransformOps(OpRegistry& registry);
void RegisterWavOps(OpRegistry& registry);
void RegisterSpeechFeatureOps(OpRegistry& registry);

inline void RegisterSignalOps(OpRegistry& registry) {
  RegisterComplexOps(registry);
  RegisterTransformOps(registry);
  RegisterWavOps(registry);
  RegisterSpeechFeatureOps(registry);
}

}  // namespace runnel::internal
