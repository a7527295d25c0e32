#pragma once

namespace runnel::internal {

class GradientTable;

void RegisterControlFlowGradients(GradientTable& table);
void RegisterCoreGradients(GradientTable& table);
void RegisterElementwiseGradients(GradientTable& table);
void RegisterArrayGradients(GradientTable& table);
void RegisterIndexingGradients(GradientTable& table);
void RegisterNnGradients(GradientTable& table);
void RegisterProductGradients(GradientTable& table);
void RegisterReductionGradients(GradientTable& table);
void RegisterSignalGradients(GradientTable& table);
void RegisterSparseGradients(GradientTable& table);
void RegisterListGradients(GradientTable& table);
void RegisterLinearAlgebraGradients(GradientTable& table);
void RegisterSpecialGradients(GradientTable& table);
void RegisterImageGradients(GradientTable& table);
void RegisterRecurrentGradients(GradientTable& table);
void RegisterQuantizedGradients(GradientTable& table);

inline void RegisterBuiltInGradients(GradientTable& table) {
  RegisterControlFlowGradients(table);
  RegisterCoreGradients(table);
  RegisterElementwiseGradients(table);
  RegisterArrayGradients(table);
  RegisterIndexingGradients(table);
  RegisterNnGradients(table);
  RegisterProductGradients(table);
  RegisterReductionGradients(table);
  RegisterSignalGradients(table);
  RegisterSparseGradients(table);
  RegisterListGradients(table);
  RegisterLinearAlgebraGradients(table);
  RegisterSpecialGradients(table);
  RegisterImageGradients(table);
  RegisterRecurrentGradients(table);
  RegisterQuantizedGradients(table);
}

}  // namespace runnel::internal
