#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterAxisReductionOps(OpRegistry& registry);
void RegisterArgExtremeOps(OpRegistry& registry);
void RegisterScanOps(OpRegistry& registry);
void RegisterTopKOps(OpRegistry& registry);
void RegisterSegmentOps(OpRegistry& registry);
void RegisterUnsortedSegmentOps(OpRegistry& registry);
void RegisterBincountOps(OpRegistry& registry);
void RegisterFusedReductionOp(OpRegistry& registry);
void RegisterNthElementOp(OpRegistry& registry);
void RegisterHistogramOp(OpRegistry& registry);
void RegisterIsotonicOp(OpRegistry& registry);
void RegisterElementwiseSumOps(OpRegistry& registry);

inline void RegisterReductionOps(OpRegistry& registry) {
  RegisterAxisReductionOps(registry);
  RegisterArgExtremeOps(registry);
  RegisterScanOps(registry);
  RegisterTopKOps(registry);
  RegisterSegmentOps(registry);
  RegisterUnsortedSegmentOps(registry);
  RegisterBincountOps(registry);
  RegisterFusedReductionOp(registry);
  RegisterNthElementOp(registry);
  RegisterHistogramOp(registry);
  RegisterIsotonicOp(registry);
  RegisterElementwiseSumOps(registry);
}

}  // namespace runnel::internal
