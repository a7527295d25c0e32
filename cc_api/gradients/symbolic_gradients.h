// Differentiating a graph. docs/gradients.md describes it.
#pragma once

#include <vector>

#include "runnel/cc_api/scope.h"

namespace runnel {

// Adds the nodes that compute, for each of `inputs`, the gradient of the sum of all elements of
// `outputs`, each weighted by the same element of `grad_inputs`. They are standard ops.
//
// An input on which no output depends, or only through StopGradient or an integer, gets
// NoGradient(). The gradient for a variable's handle is a dense tensor like the variable's value.
// An output whose entry in `grad_inputs` is NoGradient() is left out.
//
// If ops on the way have no gradient, one error names them all, and nothing is added. On failure
// `grad_outputs` is left empty.
absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  const std::vector<Output>& grad_inputs,
                                  std::vector<Output>* grad_outputs);

// The same, with every weight 1.
absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  std::vector<Output>* grad_outputs);

// Stands for a gradient that is zero because nothing flows there. It has no node.
inline Output NoGradient() { return Output(nullptr, -1); }

}  // namespace runnel
