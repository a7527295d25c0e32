// What an element-wise op tells of itself, from which come both its kernel and its part in a fused
// one.
#pragma once

#include <functional>
#include <vector>

#include "runnel/graph/node.h"
#include "runnel/ops/elementwise/formula.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

struct FormulaRequest {
  const AttrMap& attrs;
  int num_inputs;
  DataType type;  // Of the last input.
  DataType result;
  const Tensor* last_input;  // Its value if it is a constant, or null.
};

struct ElementwiseRule {
  // Whether the formula, on inputs that are broadcast together, is all that this node does.
  using Fuses = bool (*)(const Node& node, const Tensor* last_input);

  // Empty for a type that needs another kind of kernel.
  std::function<Formula(const FormulaRequest&)> formula;
  Fuses fuses = nullptr;  // Null if every node does.
};

// Gives `op` the rule, and ElementwiseKernel.
OpBuilder& SetRule(OpBuilder& op, ElementwiseRule rule);

// For an op that accepts fewer shapes than broadcasting does. It can give up its own check only
// once that has passed.
bool FusesIfShapesAreKnown(const Node& node, const Tensor* last_input);

// Empty unless the node is element-wise and may be fused.
Formula FusableFormula(const Node& node, const Tensor* last_input);

// The kernel that computes a valid `formula` of all the node's inputs. For `shapes`, see Traversal.
Kernel FormulaKernel(KernelSetup& setup, const Formula& formula,
                     std::vector<TensorShape> shapes = {});

// The same for the formula of the op's own rule.
absl::StatusOr<Kernel> ElementwiseKernel(KernelSetup& setup, std::vector<TensorShape> shapes = {});

}  // namespace runnel::internal
