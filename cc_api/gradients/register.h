#pragma once

namespace runnel::internal {

class GradientTable;

void RegisterCoreGradients(GradientTable& table);
void RegisterElementwiseGradients(GradientTable& table);

inline void RegisterBuiltInGradients(GradientTable& table) {
  RegisterCoreGradients(table);
  RegisterElementwiseGradients(table);
}

}  // namespace runnel::internal
