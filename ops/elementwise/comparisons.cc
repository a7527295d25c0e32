// Ops that compare elements with each other or with boundaries, or tell their class.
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
using simd::FloatClass;

Formula ComparisonFormula(Comparison comparison, DataType type) {
  const std::optional<simd::Lane> lane = LaneOf(type);
  const simd::Loop loop = lane ? simd::FindComparison(comparison, *lane) : nullptr;
  return loop == nullptr ? Formula() : LoopFormula(loop, 2, DT_BOOL, 2);
}

// With `reversed`, it is y that is compared with x.
OpBuilder DefineOrder(OpRegistry& registry, absl::string_view name, Comparison comparison,
                      bool reversed) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Input("y: T")
      .Output("z: bool")
      .Attr(
          "T: {int32, int64, int8, int16, uint8, uint16, uint32, uint64, half, bfloat16, float, "
          "double}")
      .Shape(BroadcastShape)
      .ComputesInFloat();
  SetRule(op, {[=](const FormulaRequest& request) {
            Formula formula = ComparisonFormula(comparison, request.type);
            if (reversed && !formula.empty()) formula[0].operands = {1, 0};
            return formula;
          }});
  return op;
}

OpBuilder DefineClassTest(OpRegistry& registry, absl::string_view name, FloatClass float_class) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Output("y: bool")
      .Attr("T: {half, bfloat16, float, double}")
      .Shape(UnchangedShape)
      .ComputesInFloat();
  SetRule(op, {[=](const FormulaRequest& request) {
            const std::optional<simd::Lane> lane = LaneOf(request.type);
            return lane ? LoopFormula(simd::FindClassTest(float_class, *lane), 1, DT_BOOL, 2)
                        : Formula();
          }});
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
Formula EqualityFormula(const FormulaRequest& request) {
  return ComparisonFormula(kEqual ? Comparison::kEqual : Comparison::kNotEqual, request.type);
}

bool EqualityFuses(const Node& node, const Tensor*) {
  return node.attrs()["incompatible_shape_error"].Bool() ||
         (node.output_shape(0).rank() > 0 && FusesIfShapesAreKnown(node, nullptr));
}

template <bool kEqual>
absl::StatusOr<Kernel> MakeEquality(KernelSetup& setup) {
  if (!BroadcastShapes(setup.input(0), setup.input(1)).ok()) {
    return [](KernelContext& context) { *context.output<bool>() = !kEqual; };
  }
  if (setup.input_type(0) != DT_STRING) return ElementwiseKernel(setup);
  return StringPairKernel(setup, [](const auto& x, const auto& y) { return (x == y) == kEqual; });
}

template <bool kEqual>
OpBuilder DefineEquality(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  SetRule(op, {EqualityFormula<kEqual>, EqualityFuses}).Kernel(MakeEquality<kEqual>);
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

Formula ApproximateEqualFormula(const FormulaRequest& request) {
  const auto loop = ForType(FloatTypes(), request.type, []<typename T>() { return &AreClose<T>; });
  if (loop == nullptr) return {};
  return LoopFormula(
      [loop, tolerance = request.attrs["tolerance"].Float()](const void* const* inputs,
                                                             void* output, size_t count) {
        loop(inputs, tolerance, static_cast<bool*>(output), count);
      },
      2, DT_BOOL, static_cast<int>(Cost::kCheap));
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
  // A search without branches, since those of a binary search cannot be predicted.
  for (size_t i = 0; i < count; ++i) {
    const T value = static_cast<const T*>(input)[i];
    size_t reached = 0;
    for (size_t open = boundaries.size() + 1; open > 1; open -= open / 2) {
      reached += open / 2 * !(value < boundaries[reached + open / 2 - 1]);
    }
    output[i] = static_cast<int32_t>(reached);
  }
}

Formula BucketizeFormula(const FormulaRequest& request) {
  const auto loop = ForType(IndexTypes::With<float, double>(), request.type,
                            []<typename T>() { return &FindBuckets<T>; });
  return LoopFormula(
      [loop, boundaries = request.attrs["boundaries"]](const void* const* inputs, void* output,
                                                       size_t count) {
        loop(inputs[0], boundaries.Floats(), static_cast<int32_t*>(output), count);
      },
      1, DT_INT32, static_cast<int>(Cost::kCostly));
}

}  // namespace

void RegisterComparisonOps(OpRegistry& registry) {
  using enum Comparison;
  DefineEquality<true>(registry, "Equal").Doc("Tells where x equals y.");
  DefineEquality<false>(registry, "NotEqual").Doc("Tells where x differs from y.");
  DefineOrder(registry, "Less", kLess, false).Doc("Tells where x is less than y.");
  DefineOrder(registry, "LessEqual", kLessEqual, false).Doc("Tells where x is at most y.");
  DefineOrder(registry, "Greater", kLess, true).Doc("Tells where x is greater than y.");
  DefineOrder(registry, "GreaterEqual", kLessEqual, true).Doc("Tells where x is at least y.");
  DefineClassTest(registry, "IsFinite", FloatClass::kFinite)
      .Doc("Tells which elements are neither infinite nor NaN.");
  DefineClassTest(registry, "IsInf", FloatClass::kInfinite)
      .Doc("Tells which elements are infinite.");
  DefineClassTest(registry, "IsNan", FloatClass::kNan).Doc("Tells which elements are NaN.");

  OpBuilder approximate = registry.Define("ApproximateEqual");
  SetRule(approximate, {ApproximateEqualFormula, FusesIfShapesAreKnown})
      .Doc("Tells where x and y, which have one shape, differ by at most the tolerance.")
      .Input("x: T")
      .Input("y: T")
      .Output("z: bool")
      .Attr("T: {half, bfloat16, float, double}")
      .Attr("tolerance: float = 0.00001")
      .Shape(ApproximateEqualShape)
      .Commutative()
      .ComputesInFloat();
  OpBuilder bucketize = registry.Define("Bucketize");
  SetRule(bucketize, {BucketizeFormula})
      .Doc("Counts, for each element, the boundaries that it has reached.")
      .Input("input: T")
      .Output("output: int32")
      .Attr("T: {int32, int64, float, double}")
      .Attr("boundaries: list(float)")
      .Shape(BucketizeShape);
}

}  // namespace runnel::internal
