// Gradients of the ops that quantise. They treat rounding as the identity, as training needs.

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

// `x` is the input whose values were quantised, and the ends of its range follow it.
Term WithinRange(const GradientContext& c, int x) {
  return c.OpWithAttrs("QuantizeAndDequantizeV4Grad",
                       {c.grad(), c.input(x), c.input(x + 1), c.input(x + 2)});
}

}  // namespace

void RegisterQuantizedGradients(GradientTable& table) {
  table.Add("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3",
            [](GradientContext& c) { c.Set(0, c.grad()); });
  table.Add("QuantizeAndDequantizeV4", [](GradientContext& c) {
    const Term gradients = WithinRange(c, 0);
    for (int i = 0; i < 3; ++i) c.Set(i, gradients[i]);
  });
  table.Add("QuantizeAndDequantizeV4Grad", [](GradientContext& c) { c.Set(0, WithinRange(c, 1)); });
  table.AddLacking(
      "QuantizeV2 QuantizeDownAndShrinkRange QuantizedAdd QuantizedAvgPool "
      "QuantizedBatchNormWithGlobalNormalization QuantizedBiasAdd QuantizedConcat QuantizedConv2D "
      "QuantizedInstanceNorm QuantizedMatMul QuantizedMaxPool QuantizedMul QuantizedRelu "
      "QuantizedRelu6 QuantizedReshape QuantizedResizeBilinear RequantizationRange Requantize");
}

}  // namespace runnel::internal
