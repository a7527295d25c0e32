#include "runnel/ops/reduction/axis_reductions.h"

#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

// What is known of the result while the axes are not.
PartialShape ShapeForUnknownAxes(const PartialShape& input, int64_t num_axes, bool keep_dims) {
  if (!keep_dims)
    return num_axes < 0 ? PartialShape() : PartialShape::OfRank(input.rank() - num_axes);
  Dims sizes = input.dim_sizes();
  for (int64_t& size : sizes) size = size == 1 ? 1 : kUnknownDim;
  return sizes;
}

absl::Status ReductionShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(1), 1, "reduction_indices"));
  const PartialShape& input = c.input(0);
  if (input.unknown_rank()) return absl::OkStatus();
  const bool keep_dims = c.attr("keep_dims").Bool();
  const std::optional<Dims> axes = c.input_ints(1);
  if (!axes) {
    c.set_output(0, ShapeForUnknownAxes(input, c.input(1).num_elements(), keep_dims));
    return absl::OkStatus();
  }
  Dims reduced(input.rank());
  for (const int64_t axis : *axes) {
    RUNNEL_ASSIGN_OR_RETURN(const int dimension, NormalizeAxis(axis, input.rank()));
    if (reduced[dimension]++ > 0) {
      return InvalidArgument("the axes ", *axes, " name dimension ", dimension, " twice");
    }
  }
  Dims sizes;
  for (int i = 0; i < input.rank(); ++i) {
    if (!reduced[i] || keep_dims) sizes.push_back(reduced[i] ? 1 : input.dim(i));
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Reduce(ReductionKind kind, KernelSetup& s) {
  if (kind != ReductionKind::kNorm && s.input(0).num_elements() == s.output(0).num_elements()) {
    s.ViewOutput(0, 0);
    return Kernel();
  }
  return Reduction(kind, s.input_type(0), s.input(0), s.ints(1)).ToKernel(s);
}

struct AxisReduction {
  absl::string_view name;
  ReductionKind kind;
  absl::string_view types;  // Without them, the op works on bool.
  absl::string_view doc;
};

constexpr absl::string_view kNumbers = "T: {numbertype}";
constexpr absl::string_view kReals = "T: {realnumbertype}";

constexpr AxisReduction kAxisReductions[] = {
    {"Sum", ReductionKind::kSum, kNumbers, "Adds the elements along the given axes."},
    {"Mean", ReductionKind::kMean, kNumbers,
     "Averages the elements along the given axes; integers round towards zero."},
    {"Prod", ReductionKind::kProduct, kNumbers, "Multiplies the elements along the given axes."},
    {"Max", ReductionKind::kMax, kReals,
     "Gives the largest element along the given axes, or NaN if there is one."},
    {"Min", ReductionKind::kMin, kReals,
     "Gives the smallest element along the given axes, or NaN if there is one."},
    {"EuclideanNorm", ReductionKind::kNorm, kNumbers,
     "Gives the square root of the sum of squared magnitudes along the given axes."},
    {"All", ReductionKind::kMin, "", "Tells whether every element along the given axes is true."},
    {"Any", ReductionKind::kMax, "", "Tells whether some element along the given axes is true."},
};

}  // namespace

std::optional<ReductionKind> AxisReductionKind(absl::string_view op) {
  const auto* found = std::ranges::find(kAxisReductions, op, &AxisReduction::name);
  if (found == std::end(kAxisReductions)) return std::nullopt;
  return found->kind;
}

void RegisterAxisReductionOps(OpRegistry& registry) {
  for (const auto& [name, kind, types, doc] : kAxisReductions) {
    OpBuilder op = registry.Define(name);
    op.Doc(doc)
        .Input(types.empty() ? "input: bool" : "input: T")
        .Parameter("reduction_indices: Tidx")
        .Output(types.empty() ? "output: bool" : "output: T")
        .Attr("keep_dims: bool = false");
    if (!types.empty()) op.Attr(types);
    op.Attr("Tidx: {int32, int64} = DT_INT32")
        .ComputesInFloat()
        .Shape(ReductionShape)
        .Kernel([kind = kind](KernelSetup& s) { return Reduce(kind, s); });
  }
}

}  // namespace runnel::internal
