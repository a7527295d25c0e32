// Holding symbolic gradients against finite differences.
#pragma once

#include <vector>

#include "runnel/cc_api/scope.h"

namespace runnel {
namespace internal {

// Values from [0, 1), the same in every call. For a floating or complex type.
absl::StatusOr<std::vector<Tensor>> CheckerValues(DataType type,
                                                  const std::vector<TensorShape>& shapes);

// ComputeGradientError at `x_values`. If `y_type` is DT_INVALID, each y may have its own.
absl::StatusOr<double> GradientError(const Scope& scope, const OutputList& xs,
                                     const std::vector<Tensor>& x_values, const OutputList& ys,
                                     const std::vector<TensorShape>& y_shapes, DataType y_type);

}  // namespace internal

// Gives the largest difference between the Jacobian of `ys` for `xs` that AddSymbolicGradients
// yields and the one from central differences; NaN if either holds one. It feeds `xs` with values
// from [0, 1), which are the same in every call, and adds nodes to the graph. X_T and Y_T are the
// tensors' floating or complex types. It takes two runs for each element of `xs` and one for each
// of `ys`, so keep them small.
template <typename X_T, typename Y_T, typename JAC_T>
absl::Status ComputeGradientError(const Scope& scope, const OutputList& xs,
                                  const std::vector<TensorShape>& x_shapes, const OutputList& ys,
                                  const std::vector<TensorShape>& y_shapes, JAC_T* max_error) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          internal::CheckerValues(DataTypeToEnum<X_T>::value, x_shapes));
  RUNNEL_ASSIGN_OR_RETURN(
      const double error,
      internal::GradientError(scope, xs, values, ys, y_shapes, DataTypeToEnum<Y_T>::value));
  *max_error = static_cast<JAC_T>(error);
  return absl::OkStatus();
}

// The same for one `x`, at a given value.
template <typename X_T, typename Y_T, typename JAC_T>
absl::Status ComputeGradientError(const Scope& scope, const Output& x, const Tensor& x_init_value,
                                  const Output& y, const TensorShape& y_shape, JAC_T* max_error) {
  RUNNEL_RETURN_IF_ERROR(x_init_value.checked_flat<X_T>().status());
  RUNNEL_ASSIGN_OR_RETURN(const double error,
                          internal::GradientError(scope, {x}, {x_init_value}, {y}, {y_shape},
                                                  DataTypeToEnum<Y_T>::value));
  *max_error = static_cast<JAC_T>(error);
  return absl::OkStatus();
}

}  // namespace runnel
