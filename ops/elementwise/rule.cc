#include "runnel/ops/elementwise/rule.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runnel/ops/elementwise/pipeline.h"
#include "runnel/ops/elementwise/traversal.h"

namespace runnel::internal {

OpBuilder& SetRule(OpBuilder& op, ElementwiseRule rule) {
  return op.Elementwise(std::make_shared<ElementwiseRule>(std::move(rule)))
      .Kernel([](KernelSetup& setup) { return ElementwiseKernel(setup); });
}

bool FusesIfShapesAreKnown(const Node& node, const Tensor*) {
  return std::ranges::all_of(node.inputs(), &PartialShape::IsFullyDefined, &Endpoint::shape);
}

Formula FusableFormula(const Node& node, const Tensor* last_input) {
  const ElementwiseRule* rule = node.schema().elementwise.get();
  if (rule == nullptr || (rule->fuses != nullptr && !rule->fuses(node, last_input))) return {};
  return rule->formula({node.attrs(), node.num_inputs(), node.inputs().back().type(),
                        node.output_type(0), last_input});
}

Kernel FormulaKernel(KernelSetup& setup, const Formula& formula, std::vector<TensorShape> shapes) {
  Traversal traversal(setup, NanosecondsEach(formula), std::move(shapes));
  const uint32_t scalars = traversal.scalar_inputs();
  // Small kernels are many, so the commonest kind goes without a pipeline.
  if (IsOneStretchOfCode(formula, setup.num_inputs())) {
    return std::move(traversal).Bind(setup, [code = Compile(formula, setup.num_inputs(), scalars)](
                                                const void* const* inputs, void* output,
                                                size_t count) { code.Run(inputs, output, count); });
  }
  Pipeline pipeline(formula, traversal.input_types(), scalars);
  return std::move(traversal).Bind(setup, std::move(pipeline));
}

absl::StatusOr<Kernel> ElementwiseKernel(KernelSetup& setup, std::vector<TensorShape> shapes) {
  const int last = setup.num_inputs() - 1;
  const Formula formula =
      setup.schema().elementwise->formula({setup.attrs(), last + 1, setup.input_type(last),
                                           setup.output_type(0), setup.constant(last)});
  if (formula.empty()) return InvalidArgument("the op does not work on ", setup.input_type(last));
  return FormulaKernel(setup, formula, std::move(shapes));
}

}  // namespace runnel::internal
