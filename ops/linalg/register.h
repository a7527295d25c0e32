#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterBandedMatrixOps(OpRegistry& registry);
void RegisterCrossProductOps(OpRegistry& registry);
void RegisterDeterminantOps(OpRegistry& registry);
void RegisterEigenvalueOps(OpRegistry& registry);
void RegisterFactorizationOps(OpRegistry& registry);
void RegisterLeastSquaresOps(OpRegistry& registry);
void RegisterLinearSolverOps(OpRegistry& registry);
void RegisterMatrixFunctionOps(OpRegistry& registry);
void RegisterSvdOps(OpRegistry& registry);
void RegisterTridiagonalSolverOps(OpRegistry& registry);

inline void RegisterLinearAlgebraOps(OpRegistry& registry) {
  RegisterBandedMatrixOps(registry);
  RegisterCrossProductOps(registry);
  RegisterDeterminantOps(registry);
  RegisterEigenvalueOps(registry);
  RegisterFactorizationOps(registry);
  RegisterLeastSquaresOps(registry);
  RegisterLinearSolverOps(registry);
  RegisterMatrixFunctionOps(registry);
  RegisterSvdOps(registry);
  RegisterTridiagonalSolverOps(registry);
}

}  // namespace runnel::internal
