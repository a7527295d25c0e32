// The signatures and kernels that element-wise ops share.
#pragma once

#include <initializer_list>

#include "runnel/ops/elementwise/traversal.h"
#include "runnel/ops/elementwise/typed_loops.h"

namespace runnel::internal {

// "T: {...}" with the types of `loops`, half and bfloat16 if float is among them, and `more`.
std::string TypeAttr(const TypedLoops& loops, absl::string_view more = "");

// The kernel of an op whose inputs have one type: a formula if FormulaOf knows the op, or else an
// array function of its name, or else one of `loops`. For `shapes`, see Traversal::Options.
absl::StatusOr<Kernel> ElementwiseKernel(KernelSetup& setup, const TypedLoops& loops,
                                         std::vector<TensorShape> shapes = {});

// An op with a type attr T for the types of `loops`, whose inputs are broadcast together. Each name
// may come with a type, as in "y: bool"; otherwise its type is T. The caller adds the doc line.
OpBuilder DefineElementwise(OpRegistry& registry, absl::string_view name,
                            std::initializer_list<absl::string_view> inputs,
                            absl::string_view output, const TypedLoops& loops);

// The same, with the usual names: y = f(x), and z = f(x, y).
OpBuilder DefineUnary(OpRegistry& registry, absl::string_view name, const TypedLoops& loops);
OpBuilder DefineBinary(OpRegistry& registry, absl::string_view name, const TypedLoops& loops);

}  // namespace runnel::internal
