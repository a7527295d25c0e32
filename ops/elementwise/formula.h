// The float ops that run on the vector interpreter, alone or fused.
#pragma once

#include <vector>

#include "runnel/ops/elementwise/traversal.h"
#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal {

using Formula = std::vector<simd::Instruction>;

// What a float node computes from its inputs, once they are broadcast to one shape. Empty if it has
// no vector code. `last_input` is that input's value if it is a constant, or null.
Formula FormulaOf(absl::string_view op, const AttrMap& attrs, int num_inputs,
                  const Tensor* last_input);

// The kernel that computes a valid `formula` of all the node's inputs. They and the output are
// floats, or narrow floats. For `shapes`, see Traversal::Options.
Kernel FormulaKernel(KernelSetup& setup, const Formula& formula,
                     std::vector<TensorShape> shapes = {});

}  // namespace runnel::internal
