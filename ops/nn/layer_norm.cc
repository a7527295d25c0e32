// The op that layer and RMS normalisation are rewritten to.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/reduction/normalize.h"

namespace runnel::internal {
namespace {

absl::Status LayerNormShape(ShapeContext& c) {
  const PartialShape& x = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(x, 1, "x"));
  if (const Tensor& epsilon = c.attr("epsilon").TensorValue();
      epsilon.dtype() != DT_DOUBLE || epsilon.NumElements() != 1) {
    return InvalidArgument("epsilon must be one double, got ", epsilon.dtype(), " of shape ",
                           epsilon.shape());
  }
  for (const int i : {1, 2}) {
    if (DimsAgree(c.input(i).num_elements(), x.dim(-1))) continue;
    return InvalidArgument("scale and offset must have an element for each column of ", x,
                           ", got shape ", c.input(i));
  }
  return UnchangedShape(c);
}

template <typename T>
Kernel RowKernel(int64_t rows, int64_t columns, double epsilon, bool centers) {
  return [=](KernelContext& c) {
    c.ParallelFor(rows, 10 + 0.05 * sizeof(T) * columns, [&](int64_t begin, int64_t end) {
      simd::LayerNorm(c.input<T>(0) + begin * columns, c.input<T>(1), c.input<T>(2),
                      static_cast<T>(epsilon), c.output<T>() + begin * columns, end - begin,
                      columns, centers);
    });
  };
}

absl::StatusOr<Kernel> LayerNorm(KernelSetup& s) {
  s.AllowInPlace(0);
  s.set_flops(8.0 * s.input(0).num_elements());
  const auto make = s.input_type(0) == DT_FLOAT ? &RowKernel<float> : &RowKernel<double>;
  return make(s.input(0).Count(0, -1), s.input(0).dim(-1),
              s.attr("epsilon").TensorValue().flat<double>()(0), s.attr("centers").Bool());
}

}  // namespace

void RegisterLayerNormOp(OpRegistry& registry) {
  registry.Define("_LayerNorm")
      .Doc("Gives each row mean 0 and variance 1, then scales and shifts each column.")
      .Input("x: T")
      .Input("scale: T")
      .Input("offset: T")
      .Output("y: T")
      .Attr("T: {float, double}")
      .Attr("epsilon: tensor")  // An attr of type float would round it.
      .Attr("centers: bool")    // Or else the mean is left in.
      .Shape(LayerNormShape)
      .Kernel(LayerNorm);
}

}  // namespace runnel::internal
