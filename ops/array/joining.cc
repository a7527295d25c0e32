// Ops that join tensors along an axis.

#include "runnel/ops/array/copy_bands.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/interleaving.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

// Each row of the output, from `axis` on, is a row of each of `count` inputs in turn.
Kernel Join(KernelSetup& s, int first, int count, int64_t axis) {
  const TensorShape& output = s.output(0);
  const int64_t rows = output.Count(0, PositiveAxis(axis, output.rank()));
  const int64_t width = output.num_elements() / rows;
  if (s.WantsBands() && rows == output.Count(0, 3)) OfferToJoinChannels(s, first, count);
  if (Kernel kernel = InterleavingKernel(s, first, count, rows)) return kernel;
  CopyPlan plan(s);
  int64_t offset = 0;
  for (int i = first; i < first + count; ++i) {
    const int64_t part = s.input(i).num_elements() / rows;
    plan.Add(CopySource::Input(i), {{rows, part, width}, {part, 1, 1}}, offset);
    offset += part;
  }
  return plan.Finish();
}

absl::Status PackShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  if (shape.unknown_rank()) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attr("axis").Int(), shape.rank() + 1));
  shape.InsertDim(axis, c.num_inputs());
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::Status ConcatShape(ShapeContext& c, int first, int axis_input) {
  const int end = first + c.num_inputs() - 1;
  int ranked = first;
  while (ranked + 1 < end && c.input(ranked).unknown_rank()) ++ranked;
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(ranked), 1, "each input"));
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisParameter(c, axis_input, c.input(ranked)));
  const int rank = c.input(ranked).rank();
  if (rank < 0) return absl::OkStatus();

  Dims sizes(rank, kUnknownDim);
  int64_t total = 0;
  for (int i = first; i < end; ++i) {
    const PartialShape& input = c.input(i);
    bool agrees = DimsAgree(input.rank(), rank);
    for (int d = 0; axis >= 0 && d < rank; ++d) {
      if (d == axis) continue;
      agrees &= DimsAgree(sizes[d], input.dim(d));
      sizes[d] = MergeDims(sizes[d], input.dim(d));
    }
    if (!agrees) {
      return InvalidArgument("inputs may differ only along the axis, got ", c.input(ranked),
                             " and then ", input, " at input ", i,
                             axis < 0 ? "" : Text(", with axis ", axis));
    }
    total = AddDims(total, input.dim(axis));
  }
  if (axis >= 0) sizes[axis] = total;
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::Status ParallelConcatShape(ShapeContext& c) {
  const PartialShape& shape = c.attr("shape").Shape();
  if (!shape.IsFullyDefined() || shape.rank() == 0 || shape.dim(0) != c.num_inputs()) {
    return InvalidArgument("the attr shape must be known and begin with the number of inputs, ",
                           c.num_inputs(), ", got ", shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape given, CommonShape(c, 0, c.num_inputs()));
  const PartialShape row = Concatenate({1}, shape.Subshape(1));
  if (!row.IsCompatibleWith(given)) {
    return InvalidArgument("each input must have shape ", row, ", got ", given);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

}  // namespace

void RegisterJoiningOps(OpRegistry& registry) {
  registry.Define("Pack")
      .Doc("Stacks tensors of one shape along a new dimension.")
      .Input("values: N * T")
      .Output("output: T")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .Attr("axis: int = 0")
      .MovesElements()
      .Shape(PackShape)
      .Kernel([](KernelSetup& s) { return Join(s, 0, s.num_inputs(), s.attr("axis").Int()); });
  registry.Define("ConcatV2")
      .Doc("Joins tensors along one of their dimensions.")
      .Input("values: N * T")
      .Parameter("axis: Tidx")
      .Output("output: T")
      .Attr("N: int >= 2")
      .Attr("T: type")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .MovesElements()
      .Shape([](ShapeContext& c) { return ConcatShape(c, 0, c.num_inputs() - 1); })
      .Kernel([](KernelSetup& s) {
        const int count = s.num_inputs() - 1;
        return Join(s, 0, count, s.ints(count)[0]);
      });
  registry.Define("Concat")
      .Doc("Joins tensors along one of their dimensions, which is given first.")
      .Parameter("concat_dim: int32")
      .Input("values: N * T")
      .Output("output: T")
      .Attr("N: int >= 2")
      .Attr("T: type")
      .MovesElements()
      .Shape([](ShapeContext& c) { return ConcatShape(c, 1, 0); })
      .Kernel([](KernelSetup& s) { return Join(s, 1, s.num_inputs() - 1, s.ints(0)[0]); });
  registry.Define("ParallelConcat")
      .Doc("Joins tensors of one row each into a tensor of the declared shape.")
      .Input("values: N * T")
      .Output("output: T")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .Attr("shape: shape")
      .MovesElements()
      .Shape(ParallelConcatShape)
      .Kernel([](KernelSetup& s) { return Join(s, 0, s.num_inputs(), 0); });
}

}  // namespace runnel::internal
