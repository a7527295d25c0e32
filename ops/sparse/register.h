#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCrossOps(OpRegistry& registry);
void RegisterRaggedOps(OpRegistry& registry);
void RegisterRaggedRangeOp(OpRegistry& registry);
void RegisterSparseDenseProductOp(OpRegistry& registry);
void RegisterSparseLayoutOps(OpRegistry& registry);
void RegisterSparseSumOps(OpRegistry& registry);

inline void RegisterSparseOps(OpRegistry& registry) {
  RegisterCrossOps(registry);
  RegisterRaggedOps(registry);
  RegisterRaggedRangeOp(registry);
  RegisterSparseDenseProductOp(registry);
  RegisterSparseLayoutOps(registry);
  RegisterSparseSumOps(registry);
}

}  // namespace runnel::internal
