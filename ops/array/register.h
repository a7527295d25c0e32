#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterAppendOp(OpRegistry& registry);
void RegisterBatchBlockOps(OpRegistry& registry);
void RegisterBisectingOps(OpRegistry& registry);
void RegisterCheckNumericsOps(OpRegistry& registry);
void RegisterDepthBlockOps(OpRegistry& registry);
void RegisterDiagonalOps(OpRegistry& registry);
void RegisterDistinctValueOps(OpRegistry& registry);
void RegisterGatheringOps(OpRegistry& registry);
void RegisterJoiningOps(OpRegistry& registry);
void RegisterMatrixDiagonalOps(OpRegistry& registry);
void RegisterOneHotOps(OpRegistry& registry);
void RegisterPaddingOps(OpRegistry& registry);
void RegisterPartitionOps(OpRegistry& registry);
void RegisterRepeatingOps(OpRegistry& registry);
void RegisterReshapingOps(OpRegistry& registry);
void RegisterReversingOps(OpRegistry& registry);
void RegisterScatteringOps(OpRegistry& registry);
void RegisterSearchingOps(OpRegistry& registry);
void RegisterSequenceOps(OpRegistry& registry);
void RegisterShapeQueryOps(OpRegistry& registry);
void RegisterSlicingOps(OpRegistry& registry);
void RegisterSplittingOps(OpRegistry& registry);
void RegisterTransposingOps(OpRegistry& registry);
void RegisterBackwardArrayOps(OpRegistry& registry);
void RegisterDataFormatOps(OpRegistry& registry);
void RegisterDynamicSlicingOps(OpRegistry& registry);

inline void RegisterArrayOps(OpRegistry& registry) {
  RegisterAppendOp(registry);
  RegisterBatchBlockOps(registry);
  RegisterBisectingOps(registry);
  RegisterCheckNumericsOps(registry);
  RegisterDepthBlockOps(registry);
  RegisterDiagonalOps(registry);
  RegisterDistinctValueOps(registry);
  RegisterGatheringOps(registry);
  RegisterJoiningOps(registry);
  RegisterMatrixDiagonalOps(registry);
  RegisterOneHotOps(registry);
  RegisterPaddingOps(registry);
  RegisterPartitionOps(registry);
  RegisterRepeatingOps(registry);
  RegisterReshapingOps(registry);
  RegisterReversingOps(registry);
  RegisterScatteringOps(registry);
  RegisterSearchingOps(registry);
  RegisterSequenceOps(registry);
  RegisterShapeQueryOps(registry);
  RegisterSlicingOps(registry);
  RegisterSplittingOps(registry);
  RegisterTransposingOps(registry);
  RegisterBackwardArrayOps(registry);
  RegisterDataFormatOps(registry);
  RegisterDynamicSlicingOps(registry);
}

}  // namespace runnel::internal
