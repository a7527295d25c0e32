#include "runnel/ops/products/unpack_weights.h"

#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/products/register.h"

namespace runnel::internal {

AttrMap UnpackWeightsAttrs(const PackedWeights& weights) {
  return {{"T", weights.type()},
          {"shape", weights.shape()},
          {"depth", weights.form().depth},
          {"transposed", weights.form().transposed}};
}

MatrixForm MatrixFormOf(const AttrMap& attrs) {
  const int64_t depth = attrs["depth"].Int();
  return {depth, attrs["shape"].Shape().num_elements() / depth, attrs["transposed"].Bool()};
}

void RegisterUnpackWeightsOp(OpRegistry& registry) {
  registry.Define(kUnpackWeightsOp)
      .Doc("Gives weights in the order that they had before they were packed for a product.")
      .Input("packed: T")
      .Output("plain: T")
      .Attr("T: {float, double}")
      .Attr("shape: shape")
      .Attr("depth: int >= 1")
      .Attr("transposed: bool")
      .Shape([](ShapeContext& c) {
        c.set_output(0, c.attr("shape").Shape());
        return absl::OkStatus();
      })
      .Kernel([](KernelSetup& s) -> Kernel {
        return [type = s.input_type(0), form = MatrixFormOf(s.attrs())](KernelContext& c) {
          UnpackWeights(type, c.input(0), form, c.output());
        };
      });
}

}  // namespace runnel::internal
