// Ops that compare elements with each other, or with boundaries.
#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/elementwise/string_loops.h"
#include "runnel/simd/elementwise/compare.h"

namespace runnel::internal {
namespace {

using simd::Comparison;

absl::StatusOr<Kernel> ComparisonKernel(KernelSetup& setup, Comparison comparison,
                                        const TypedLoops& loops) {
  if (setup.input_type(0) != DT_FLOAT) return ElementwiseKernel(setup, loops);
  Traversal traversal(setup, {.takes_scalars = true, .nanoseconds_each = 0.1});
  const uint32_t scalars = traversal.scalar_inputs();
  return std::move(traversal).Bind([=](const void* const* inputs, void* output, size_t count) {
    simd::Compare(comparison, {static_cast<const float*>(inputs[0]), (scalars & 1) != 0},
                  {static_cast<const float*>(inputs[1]), (scalars & 2) != 0},
                  static_cast<bool*>(output), count);
  });
}

OpBuilder DefineOrder(OpRegistry& registry, absl::string_view name, Comparison comparison,
                      const TypedLoops& loops) {
  OpBuilder op = DefineElementwise(registry, name, {"x", "y"}, "z: bool", loops);
  op.Kernel([=](KernelSetup& setup) { return ComparisonKernel(setup, comparison, loops); });
  return op;
}

// Whether the shapes broadcast, whatever their unknown dimensions turn out to be.
bool SurelyBroadcast(const PartialShape& a, const PartialShape& b) {
  for (int i = 1; i <= std::min(a.rank(), b.rank()); ++i) {
    if (a.dim(-i) != 1 && b.dim(-i) != 1 && std::min(a.dim(-i), b.dim(-i)) == kUnknownDim) {
      return false;
    }
  }
  return true;
}

absl::Status EqualityShape(ShapeContext& c) {
  if (c.attr("incompatible_shape_error").Bool()) return BroadcastShape(c);
  absl::StatusOr<PartialShape> shape = BroadcastShapes(c.input(0), c.input(1));
  if (!shape.ok()) return ScalarShape(c);
  if (SurelyBroadcast(c.input(0), c.input(1))) c.set_output(0, *std::move(shape));
  return absl::OkStatus();
}

template <bool kEqual>
absl::StatusOr<Kernel> MakeEquality(KernelSetup& setup) {
  if (!BroadcastShapes(setup.input(0), setup.input(1)).ok()) {
    return [](KernelContext& context) { *context.output<bool>() = !kEqual; };
  }
  constexpr auto kTest = [](const auto& x, const auto& y) { return (x == y) == kEqual; };
  if (setup.input_type(0) == DT_STRING) return StringPairKernel(setup, kTest);
  return ComparisonKernel(setup, kEqual ? Comparison::kEqual : Comparison::kNotEqual,
                          Cheap<NumberTypes::With<bool, qint8, quint8>>(kTest));
}

OpBuilder DefineEquality(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Input("y: T")
      .Output("z: bool")
      .Attr("T: type")
      .Attr("incompatible_shape_error: bool = true")
      .Shape(EqualityShape)
      .Commutative()
      .ComputesInFloat();
  return op;
}

absl::Status ApproximateEqualShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, 2));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <typename T>
void AreClose(const void* const* inputs, float tolerance, bool* output, size_t count) {
  const T* x = static_cast<const T*>(inputs[0]);
  const T* y = static_cast<const T*>(inputs[1]);
  Generate<Cost::kCheap>(output, count,
                         [=](size_t i) { return std::abs(x[i] - y[i]) <= tolerance; });
}

absl::StatusOr<Kernel> MakeApproximateEqual(KernelSetup& setup) {
  const auto loop =
      ForType(FloatTypes(), setup.input_type(0), []<typename T>() { return &AreClose<T>; });
  const float tolerance = setup.attr("tolerance").Float();
  return Traversal(setup, {}).Bind([=](const void* const* inputs, void* output, size_t count) {
    loop(inputs, tolerance, static_cast<bool*>(output), count);
  });
}

absl::Status BucketizeShape(ShapeContext& c) {
  const std::vector<float>& boundaries = c.attr("boundaries").Floats();
  const auto fall = std::is_sorted_until(boundaries.begin(), boundaries.end());
  if (fall != boundaries.end()) {
    return InvalidArgument("boundaries must be sorted, but ", fall[0], " follows ", fall[-1]);
  }
  return UnchangedShape(c);
}

template <typename T>
void FindBuckets(const void* input, const std::vector<float>& boundaries, int32_t* output,
                 size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const T value = static_cast<const T*>(input)[i];
    output[i] = std::upper_bound(boundaries.begin(), boundaries.end(), value) - boundaries.begin();
  }
}

absl::StatusOr<Kernel> MakeBucketize(KernelSetup& setup) {
  const auto loop = ForType(IndexTypes::With<float, double>(), setup.input_type(0),
                            []<typename T>() { return &FindBuckets<T>; });
  return Traversal(setup, {.nanoseconds_each = NanosecondsEach(Cost::kCostly)})
      .Bind([loop, boundaries = setup.attr("boundaries")](const void* const* inputs, void* output,
                                                          size_t count) {
        loop(inputs[0], boundaries.Floats(), static_cast<int32_t*>(output), count);
      });
}

}  // namespace

void RegisterComparisonOps(OpRegistry& registry) {
  DefineEquality(registry, "Equal").Doc("Tells where x equals y.").Kernel(MakeEquality<true>);
  DefineEquality(registry, "NotEqual")
      .Doc("Tells where x differs from y.")
      .Kernel(MakeEquality<false>);
  DefineOrder(registry, "Less", Comparison::kLess,
              Cheap<RealTypes>([](auto x, auto y) { return x < y; }))
      .Doc("Tells where x is less than y.");
  DefineOrder(registry, "LessEqual", Comparison::kLessEqual,
              Cheap<RealTypes>([](auto x, auto y) { return x <= y; }))
      .Doc("Tells where x is at most y.");
  DefineOrder(registry, "Greater", Comparison::kGreater,
              Cheap<RealTypes>([](auto x, auto y) { return x > y; }))
      .Doc("Tells where x is greater than y.");
  DefineOrder(registry, "GreaterEqual", Comparison::kGreaterEqual,
              Cheap<RealTypes>([](auto x, auto y) { return x >= y; }))
      .Doc("Tells where x is at least y.");
  registry.Define("ApproximateEqual")
      .Doc("Tells where x and y, which have one shape, differ by at most the tolerance.")
      .Input("x: T")
      .Input("y: T")
      .Output("z: bool")
      .Attr("T: {half, bfloat16, float, double}")
      .Attr("tolerance: float = 0.00001")
      .Shape(ApproximateEqualShape)
      .Commutative()
      .ComputesInFloat()
      .Kernel(MakeApproximateEqual);
  registry.Define("Bucketize")
      .Doc("Counts, for each element, the boundaries that it has reached.")
      .Input("input: T")
      .Output("output: int32")
      .Attr("T: {int32, int64, float, double}")
      .Attr("boundaries: list(float)")
      .Shape(BucketizeShape)
      .Kernel(MakeBucketize);
}

}  // namespace runnel::internal
