#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterJoiningOps(OpRegistry& registry);
void RegisterMatrixDiagonalOps(OpRegistry& registry);
void RegisterPartitionOps(OpRegistry& registry);
void RegisterReshapingOps(OpRegistry& registry);
void RegisterSplittingOps(OpRegistry& registry);

inline void RegisterArrayOps(OpRegistry& registry) {
  RegisterJoiningOps(registry);
  RegisterMatrixDiagonalOps(registry);
  RegisterPartitionOps(registry);
  RegisterReshapingOps(registry);
  RegisterSplittingOps(registry);
}

}  // namespace runnel::internal
