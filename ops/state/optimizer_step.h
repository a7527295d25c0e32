// One step of an optimiser, in place, on whole variables or on some of their rows. The variable and
// its slots change under all their locks at once.
#pragma once

#include <vector>

#include "runnel/ops/state/update_rule.h"

namespace runnel::internal {

struct StepSignature {
  // -1 if the op has no such input.
  int Find(absl::string_view name) const;
  int gradient() const { return std::max(Find("grad"), Find("delta")); }
  int indices() const { return Find("indices"); }

  OptimizerRule rule;
  int num_variables;
  // The names of the op's inputs, in order. The variables come first.
  std::vector<absl::string_view> inputs;
};

absl::Status OptimizerStepShape(ShapeContext& c, const StepSignature& signature);
Kernel OptimizerStep(KernelSetup& s, const StepSignature& signature);

}  // namespace runnel::internal
