// The op that the layer normalisation rewrite produces.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/reduction/normalize.h"

namespace runnel::internal {
namespace {

absl::Status LayerNormShape(ShapeContext& c) {
  const PartialShape& x = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(x, 1, "x"));
  for (const int i : {1, 2}) {
    if (DimsAgree(c.input(i).num_elements(), x.dim(-1))) continue;
    return InvalidArgument("scale and offset must have an element for each column of ", x,
                           ", got shape ", c.input(i));
  }
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> LayerNorm(KernelSetup& s) {
  s.AllowInPlace(0);
  s.set_flops(8.0 * s.input(0).num_elements());
  return [rows = s.input(0).Count(0, -1), columns = s.input(0).dim(-1),
          epsilon = s.attr("epsilon").Float()](KernelContext& c) {
    c.ParallelFor(rows, 10 + 0.2 * columns, [&](int64_t begin, int64_t end) {
      simd::LayerNorm(c.input<float>(0) + begin * columns, c.input<float>(1), c.input<float>(2),
                      epsilon, c.output<float>() + begin * columns, end - begin, columns);
    });
  };
}

}  // namespace

void RegisterLayerNormOp(OpRegistry& registry) {
  registry.Define("_LayerNorm")
      .Doc("Gives each row mean 0 and variance 1, then scales and shifts each column.")
      .Input("x: float")
      .Input("scale: float")
      .Input("offset: float")
      .Output("y: float")
      .Attr("epsilon: float")
      .Shape(LayerNormShape)
      .Kernel(LayerNorm);
}

}  // namespace runnel::internal
