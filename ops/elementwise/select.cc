// Ops that take each element from one of two tensors.
#include <string>
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/elementwise/traversal.h"
#include "runnel/simd/elementwise/compare.h"

namespace runnel::internal {
namespace {

absl::Status SelectShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 1, 3));
  const PartialShape& condition = c.input(0);
  if (condition.rank() == 1 && shape.rank() > 0 && DimsAgree(condition.dim(0), shape.dim(0))) {
    shape.set_dim(0, MergeDims(condition.dim(0), shape.dim(0)));
  } else if (condition.rank() > 0 && !condition.IsCompatibleWith(shape)) {
    return InvalidArgument(
        "condition must be a scalar, have one element for each row of t and e, or have their "
        "shape: condition is ",
        condition, ", t and e are ", shape);
  } else if (condition.rank() > 1) {
    shape = MergeShapes(condition, shape);
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

void SelectStrings(const void* const* inputs, uint32_t scalars, std::string* output, size_t count) {
  const auto* condition = static_cast<const bool*>(inputs[0]);
  for (size_t i = 0; i < count; ++i) {
    const int source = condition[scalars & 1 ? 0 : i] ? 1 : 2;
    const auto& chosen =
        static_cast<const std::string*>(inputs[source])[scalars >> source & 1 ? 0 : i];
    AnnounceCopy(chosen);
    output[i] = chosen;
  }
}

Formula SelectFormula(const FormulaRequest& request) {
  const simd::Loop loop = simd::FindSelection(DataTypeSize(request.type));
  return loop == nullptr ? Formula() : LoopFormula(loop, 3, request.type, 2);
}

absl::StatusOr<Kernel> SelectKernel(KernelSetup& setup, const TensorShape& condition) {
  if (setup.output_type(0) != DT_STRING) return ElementwiseKernel(setup, {condition});
  Traversal traversal(setup, 20, {condition});
  const uint32_t scalars = traversal.scalar_inputs();
  return std::move(traversal).Bind(
      setup, [=](const void* const* inputs, void* output, size_t count) {
        SelectStrings(inputs, scalars, static_cast<std::string*>(output), count);
      });
}

// A condition with one element for each row is not what broadcasting would make of it.
bool SelectFuses(const Node& node, const Tensor*) {
  return FusesIfShapesAreKnown(node, nullptr) &&
         (node.input(0).shape().rank() != 1 || node.output_shape(0).rank() == 1);
}

absl::StatusOr<Kernel> MakeSelect(KernelSetup& setup) {
  TensorShape condition = setup.input(0);
  while (condition.rank() < setup.output(0).rank()) condition.AddDim(1);
  return SelectKernel(setup, condition);
}

absl::StatusOr<Kernel> MakeSelectV2(KernelSetup& setup) {
  return SelectKernel(setup, setup.input(0));
}

OpBuilder DefineSelect(OpRegistry& registry, absl::string_view name, ElementwiseRule::Fuses fuses) {
  OpBuilder op = registry.Define(name);
  SetRule(op, {SelectFormula, fuses});
  op.Input("condition: bool").Input("t: T").Input("e: T").Output("output: T").Attr("T: type");
  return op;
}

}  // namespace

void RegisterSelectOps(OpRegistry& registry) {
  DefineSelect(registry, "Select", SelectFuses)
      .Doc("Takes elements or whole rows from t where the condition holds, and from e elsewhere.")
      .Shape(SelectShape)
      .Kernel(MakeSelect);
  DefineSelect(registry, "SelectV2", nullptr)
      .Doc(
          "Takes elements from t where the condition holds and from e elsewhere, broadcasting all.")
      .Shape(BroadcastShape)
      .Kernel(MakeSelectV2);
}

}  // namespace runnel::internal
