// Sums that keep the shape: of each element's bits, and across a list of tensors.

#include <type_traits>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

// Adds neighbouring fields of 1, 2, 4 and more bits. Compilers vectorise this, where std::popcount
// is a call on the baseline x86-64.
template <typename Word>
uint8_t CountBits(Word x) {
  constexpr auto kOnes = static_cast<Word>(~Word{0});
  x = static_cast<Word>(x - (x >> 1 & kOnes / 3));
  x = static_cast<Word>((x & kOnes / 5) + (x >> 2 & kOnes / 5));
  x = static_cast<Word>((x + (x >> 4)) & kOnes / 17);
  if constexpr (sizeof(Word) > 1) x = static_cast<Word>(x + (x >> 8));
  if constexpr (sizeof(Word) > 2) x += x >> 16;
  if constexpr (sizeof(Word) > 4) x += x >> 32;
  return static_cast<uint8_t>(x);
}

absl::Status AccumulateShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  const PartialShape& declared = c.attr("shape").Shape();
  if (!declared.IsCompatibleWith(shape)) {
    return InvalidArgument("the inputs have shape ", shape, ", but the attr shape is ", declared);
  }
  c.set_output(0, MergeShapes(shape, declared));
  return absl::OkStatus();
}

}  // namespace

void RegisterElementwiseSumOps(OpRegistry& registry) {
  DefineElementwise(registry, "PopulationCount", {"x"}, "y: uint8",
                    {.loops = Cheap<IntegerTypes>(
                         []<typename T>(T x) { return CountBits<std::make_unsigned_t<T>>(x); })})
      .Doc("Counts the bits that are set in each element.");
  // It borrows the rule and the kernel of AddN, which is registered earlier.
  const OpSchema& add_n = *registry.Find("AddN");
  registry.Define("AccumulateNV2")
      .Doc("Is AddN for tensors of a declared shape.")
      .Input("inputs: N * T")
      .Output("sum: T")
      .Attr("N: int >= 1")
      .Attr("T: {numbertype}")
      .Attr("shape: shape")
      .ComputesInFloat()
      .Elementwise(add_n.elementwise)
      .Shape(AccumulateShape)
      .Kernel(*add_n.kernel);
}

}  // namespace runnel::internal
