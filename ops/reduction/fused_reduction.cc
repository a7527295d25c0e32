#include "runnel/ops/reduction/fused_reduction.h"

#include <utility>

#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/elementwise/fused.h"
#include "runnel/ops/elementwise/pipeline.h"
#include "runnel/ops/elementwise/traversal.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

absl::Status GivenShape(ShapeContext& c) {
  c.set_output(0, c.attr("shape").Shape());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFusedReduction(KernelSetup& s) {
  PartialShape terms = s.input(0);
  for (int i = 1; i < s.num_inputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(terms, BroadcastShapes(terms, s.input(i)));
  }
  const TensorShape shape(terms.dim_sizes());
  const Formula& formula = FusedFormula(s.attrs());
  Traversal traversal(s, shape, s.output_type(0), NanosecondsEach(formula));
  Pipeline pipeline(formula, traversal.input_types(), traversal.scalar_inputs());
  Reduction reduction(static_cast<ReductionKind>(s.attr("kind").Int()), s.output_type(0), shape,
                      s.attr("axes").Ints());
  s.ReserveScratch(reduction.scratch_bytes());
  s.set_flops(traversal.flops());
  return [traversal = std::move(traversal), pipeline = std::move(pipeline),
          reduction = std::move(reduction)](KernelContext& c) {
    const auto read = [&](int64_t first, int64_t count, void* buffer) -> const void* {
      traversal.Compute(c, pipeline, first, first + count, buffer);
      return buffer;
    };
    reduction.Run(c, ElementSource{read, traversal.nanoseconds_each()}, c.output(), c.scratch());
  };
}

}  // namespace

AttrMap FusedReductionAttrs(Formula formula, ReductionKind kind, const Dims& axes,
                            const PartialShape& shape) {
  AttrMap attrs = FormulaAttrs(std::move(formula));
  attrs.Set("kind", static_cast<int>(kind));
  attrs.Set("axes", axes);
  attrs.Set("shape", shape);
  return attrs;
}

void RegisterFusedReductionOp(OpRegistry& registry) {
  DefineFused(registry, kFusedReductionOp)
      .Doc("Reduces a formula of inputs that are broadcast together, without storing its values.")
      .Attr("kind: int")
      .Attr("axes: list(int)")
      .Attr("shape: shape")
      .Shape(GivenShape)
      .Kernel(MakeFusedReduction);
}

}  // namespace runnel::internal
