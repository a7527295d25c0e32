#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterSoftmaxOps(OpRegistry& registry);

inline void RegisterNnOps(OpRegistry& registry) { RegisterSoftmaxOps(registry); }

}  // namespace runnel::internal
