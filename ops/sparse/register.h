#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCrossOps(OpRegistry& registry);
void RegisterEditDistanceOp(OpRegistry& registry);
void RegisterEmptyRowOps(OpRegistry& registry);
void RegisterRaggedOps(OpRegistry& registry);
void RegisterRaggedRangeOp(OpRegistry& registry);
void RegisterRaggedVariantOps(OpRegistry& registry);
void RegisterSegmentGradientOps(OpRegistry& registry);
void RegisterSetOps(OpRegistry& registry);
void RegisterSparseCountOps(OpRegistry& registry);
void RegisterSparseDenseProductOp(OpRegistry& registry);
void RegisterSparseJoinOps(OpRegistry& registry);
void RegisterSparseLayoutOps(OpRegistry& registry);
void RegisterSparseReductionOps(OpRegistry& registry);
void RegisterSparseSerializationOps(OpRegistry& registry);
void RegisterSparseSumOps(OpRegistry& registry);
void RegisterSparseUnionOps(OpRegistry& registry);
void RegisterSparseWithDenseOps(OpRegistry& registry);

inline void RegisterSparseOps(OpRegistry& registry) {
  RegisterCrossOps(registry);
  RegisterEditDistanceOp(registry);
  RegisterEmptyRowOps(registry);
  RegisterRaggedOps(registry);
  RegisterRaggedRangeOp(registry);
  RegisterRaggedVariantOps(registry);
  RegisterSegmentGradientOps(registry);
  RegisterSetOps(registry);
  RegisterSparseCountOps(registry);
  RegisterSparseDenseProductOp(registry);
  RegisterSparseJoinOps(registry);
  RegisterSparseLayoutOps(registry);
  RegisterSparseReductionOps(registry);
  RegisterSparseSerializationOps(registry);
  RegisterSparseSumOps(registry);
  RegisterSparseUnionOps(registry);
  RegisterSparseWithDenseOps(registry);
}

}  // namespace runnel::internal
