// Element-wise ops from codes to codes.

#include "runnel/ops/elementwise/traversal.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/quantized/byte_lookup.h"

namespace runnel::internal {
namespace {

absl::Status LookupShape(ShapeContext& c) {
  const Tensor& table = c.attr("table").TensorValue();
  if (table.dtype() == c.output_type(0) && table.NumElements() == 256) return UnchangedShape(c);
  return InvalidArgument("the table must have 256 elements of ", c.output_type(0), ", got ",
                         table.dtype(), table.shape());
}

absl::StatusOr<Kernel> Lookup(KernelSetup& s) {
  // Sixteen shuffles and as many selections serve four times as many bytes as floats.
  const double nanoseconds = 2 / simd::Core().elementwise_flops_per_nanosecond;
  return Traversal(s, nanoseconds)
      .Bind(s, [table = s.attr("table").TensorValue()](const void* const* inputs, void* output,
                                                       size_t count) {
        simd::LookUpBytes(static_cast<const uint8_t*>(table.data()),
                          static_cast<const uint8_t*>(inputs[0]), count,
                          static_cast<uint8_t*>(output));
      });
}

}  // namespace

void RegisterByteElementwiseOps(OpRegistry& registry) {
  registry.Define("_ByteLookup")
      .Doc("Replaces each byte by the entry of a table that its bits number.")
      .Input("input: T")
      .Output("output: Tout")
      .Attr("T: {int8, uint8}")
      .Attr("Tout: {int8, uint8}")
      .Attr("table: tensor")
      .Shape(LookupShape)
      .Kernel(Lookup);
}

}  // namespace runnel::internal
