// Ops that take each element from one of two tensors.
#include <algorithm>
#include <cstring>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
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

template <typename T>
void SelectRun(const void* const* inputs, uint32_t scalars, void* output, size_t count) {
  const auto* condition = static_cast<const uint8_t*>(inputs[0]);
  for (size_t i = 0; i < count; ++i) {
    // An index, unlike a branch, costs the same however hard the condition is to predict.
    const int source = 2 - (condition[scalars & 1 ? 0 : i] != 0);
    const size_t at = i * (~scalars >> source & 1);
    const T& chosen = static_cast<const T*>(inputs[source])[at];
    AnnounceCopy(chosen);
    static_cast<T*>(output)[i] = chosen;
  }
}

void SelectFloats(const void* const* inputs, uint32_t scalars, void* output, size_t count) {
  const auto* condition = static_cast<const bool*>(inputs[0]);
  const simd::RunOrScalar t = {static_cast<const float*>(inputs[1]), (scalars & 2) != 0};
  const simd::RunOrScalar e = {static_cast<const float*>(inputs[2]), (scalars & 4) != 0};
  auto* results = static_cast<float*>(output);
  if ((scalars & 1) == 0) return simd::Select(condition, t, e, results, count);
  const simd::RunOrScalar chosen = *condition ? t : e;
  if (chosen.is_scalar) {
    std::fill_n(results, count, *chosen.data);
  } else {
    std::memmove(results, chosen.data, count * sizeof(float));
  }
}

Kernel SelectKernel(KernelSetup& setup, const TensorShape& condition) {
  const DataType type = setup.output_type(0);
  const auto loop = type == DT_FLOAT
                        ? SelectFloats
                        : ForElementSize(type, []<typename T>() { return &SelectRun<T>; });
  Traversal traversal(setup, {.takes_scalars = true, .shapes = {condition}});
  const uint32_t scalars = traversal.scalar_inputs();
  return std::move(traversal).Bind([=](const void* const* inputs, void* output, size_t count) {
    loop(inputs, scalars, output, count);
  });
}

absl::StatusOr<Kernel> MakeSelect(KernelSetup& setup) {
  TensorShape condition = setup.input(0);
  while (condition.rank() < setup.output(0).rank()) condition.AddDim(1);
  return SelectKernel(setup, condition);
}

absl::StatusOr<Kernel> MakeSelectV2(KernelSetup& setup) {
  return SelectKernel(setup, setup.input(0));
}

OpBuilder DefineSelect(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("condition: bool").Input("t: T").Input("e: T").Output("output: T").Attr("T: type");
  return op;
}

}  // namespace

void RegisterSelectOps(OpRegistry& registry) {
  DefineSelect(registry, "Select")
      .Doc("Takes elements or whole rows from t where the condition holds, and from e elsewhere.")
      .Shape(SelectShape)
      .Kernel(MakeSelect);
  DefineSelect(registry, "SelectV2")
      .Doc(
          "Takes elements from t where the condition holds and from e elsewhere, broadcasting all.")
      .Shape(BroadcastShape)
      .Kernel(MakeSelectV2);
}

}  // namespace runnel::internal
