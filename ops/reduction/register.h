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

inline void RegisterReductionOps(OpRegistry& registry) {
  RegisterAxisReductionOps(registry);
  RegisterArgExtremeOps(registry);
  RegisterScanOps(registry);
  RegisterTopKOps(registry);
  RegisterSegmentOps(registry);
  RegisterUnsortedSegmentOps(registry);
  RegisterBincountOps(registry);
  RegisterFusedReductionOp(registry);
}

}  // namespace runnel::internal
