// Element-wise ops from codes to codes.

#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/elementwise/traversal.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/quantized/byte_arithmetic.h"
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

absl::Status ArithmeticShape(ShapeContext& c) {
  if (c.attr("scales").list_size() != 2 || c.attr("zeros").list_size() != 3 ||
      c.attr("clamp").list_size() != 2) {
    return InvalidArgument("needs 2 scales, 3 zero points and 2 bounds");
  }
  return BroadcastShape(c);
}

absl::StatusOr<Kernel> Arithmetic(KernelSetup& s) {
  // Its fifteen operations stay in registers, where they take a third of the usual time.
  Traversal traversal(s, 5 / simd::Core().elementwise_flops_per_nanosecond);
  const std::vector<float>&zeros = s.attr("zeros").Floats(), &clamp = s.attr("clamp").Floats();
  simd::ByteArithmetic arithmetic{
      .operation = static_cast<simd::ByteArithmetic::Operation>(s.attr("operation").Int()),
      .second_is_float = s.input_type(1) == DT_FLOAT,
      .zero = zeros[2],
      .low = clamp[0],
      .high = clamp[1]};
  for (const int i : {0, 1}) {
    arithmetic.operands[i] = {{s.input_type(i) == DT_INT8, static_cast<int32_t>(zeros[i])},
                              s.attr("scales").Floats()[i],
                              (traversal.scalar_inputs() >> i & 1) != 0};
  }
  return std::move(traversal).Bind(s, arithmetic);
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
  registry.Define("_QuantizedArithmetic")
      .Doc("Adds or multiplies what two tensors of codes stand for, and rounds to codes.")
      .Input("x: T")
      .Input("y: Ty")
      .Output("output: Tout")
      .Attr("T: {int8, uint8}")
      .Attr("Ty: {int8, uint8, float}")
      .Attr("Tout: {int8, uint8}")
      .Attr("operation: int")
      .Attr("scales: list(float)")
      .Attr("zeros: list(float)")
      .Attr("clamp: list(float)")
      .Shape(ArithmeticShape)
      .Kernel(Arithmetic);
}

}  // namespace runnel::internal
