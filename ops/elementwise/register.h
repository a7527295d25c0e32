#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterActivationOps(OpRegistry& registry);
void RegisterArithmeticOps(OpRegistry& registry);
void RegisterBitwiseOps(OpRegistry& registry);
void RegisterCastOp(OpRegistry& registry);
void RegisterComparisonOps(OpRegistry& registry);
void RegisterDivisionOps(OpRegistry& registry);
void RegisterFusedElementwiseOp(OpRegistry& registry);
void RegisterGammaOps(OpRegistry& registry);
void RegisterSelectOps(OpRegistry& registry);
void RegisterTranscendentalOps(OpRegistry& registry);
void RegisterUnaryOps(OpRegistry& registry);
void RegisterBackwardElementwiseOps(OpRegistry& registry);

inline void RegisterElementwiseOps(OpRegistry& registry) {
  RegisterActivationOps(registry);
  RegisterArithmeticOps(registry);
  RegisterBitwiseOps(registry);
  RegisterCastOp(registry);
  RegisterComparisonOps(registry);
  RegisterDivisionOps(registry);
  RegisterFusedElementwiseOp(registry);
  RegisterGammaOps(registry);
  RegisterSelectOps(registry);
  RegisterTranscendentalOps(registry);
  RegisterUnaryOps(registry);
  RegisterBackwardElementwiseOps(registry);
}

}  // namespace runnel::internal
