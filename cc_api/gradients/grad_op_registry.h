// Giving an op of your own a gradient.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/scope.h"

namespace runnel::ops {

// Builds the gradients for the inputs of `op`, given one for each of its outputs (zeros where none
// arrived). It appends one Output for each input: NoGradient() for an input that has none.
using GradFunc = absl::Status (*)(const Scope& scope, const Operation& op,
                                  const std::vector<Output>& grad_inputs,
                                  std::vector<Output>* grad_outputs);

// The gradient functions of the process. Thread-safe.
class GradOpRegistry {
 public:
  static GradOpRegistry* Global();

  // A null `function` says that no gradient flows through the op. A built-in gradient gives way to
  // a registered one. A second registration for an op changes nothing, and returns false.
  bool Register(const std::string& op, GradFunc function);
  // The same for a caller that cannot act on the result, as the macros below cannot. If the op has
  // another registered function, its gradient is an error from then on.
  bool RegisterSole(const std::string& op, GradFunc function);

  // Gives the op's function, registered or built in; null if no gradient flows through the op.
  // NotFound if the op lacks a gradient.
  absl::Status Lookup(const std::string& op, GradFunc* function) const;

 private:
  GradOpRegistry() = default;
};

}  // namespace runnel::ops

// At namespace scope: REGISTER_GRADIENT_OP("Cube", CubeGradient);
#define REGISTER_GRADIENT_OP(name, function)                                               \
  [[maybe_unused]] static const bool RUNNEL_INTERNAL_JOIN(runnel_gradient_, __COUNTER__) = \
      ::runnel::ops::GradOpRegistry::Global() -> RegisterSole(name, function)

#define REGISTER_NO_GRADIENT_OP(name) REGISTER_GRADIENT_OP(name, nullptr)
