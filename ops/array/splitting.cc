// Ops that cut a tensor into parts along an axis.

#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/interleaving.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

// Each row of the input, from `axis` on, gives a row to each output in turn.
Kernel Cut(KernelSetup& s, int input, int64_t axis) {
  const TensorShape& shape = s.input(input);
  if (shape.num_elements() == 0) return {};
  const int64_t rows = shape.Count(0, PositiveAxis(axis, shape.rank()));
  const int64_t width = shape.num_elements() / rows;
  if (Kernel kernel = DeinterleavingKernel(s, input, rows)) return kernel;
  CopyPlan plan(s);
  int64_t offset = 0;
  for (int i = 0; i < s.num_outputs(); ++i) {
    const int64_t part = s.output(i).num_elements() / rows;
    plan.Add(CopySource::Input(input, offset), {{rows, width, part}, {part, 1, 1}}, 0, i);
    offset += part;
  }
  return plan.Finish();
}

absl::Status SetAllOutputs(ShapeContext& c, const PartialShape& shape) {
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shape);
  return absl::OkStatus();
}

absl::Status UnpackShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  if (shape.unknown_rank()) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attr("axis").Int(), shape.rank()));
  if (!DimsAgree(shape.dim(axis), c.num_outputs())) {
    return InvalidArgument("num is ", c.num_outputs(), ", but dimension ", axis, " of ", shape,
                           " is ", shape.dim(axis));
  }
  shape.RemoveDim(axis);
  return SetAllOutputs(c, shape);
}

absl::Status SplitShape(ShapeContext& c) {
  PartialShape shape = c.input(1);
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisParameter(c, 0, shape, "split_dim"));
  if (axis < 0) return SetAllOutputs(c, PartialShape::OfRank(shape.rank()));
  if (const int64_t size = shape.dim(axis); size != kUnknownDim) {
    if (size % c.num_outputs() != 0) {
      return InvalidArgument("cannot split dimension ", axis, " of ", shape, " into ",
                             c.num_outputs(), " equal parts");
    }
    shape.set_dim(axis, size / c.num_outputs());
  }
  return SetAllOutputs(c, shape);
}

absl::Status SplitVShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  if (!c.input(1).IsCompatibleWith({c.num_outputs()})) {
    return InvalidArgument("size_splits must be a vector of ", c.num_outputs(),
                           " sizes, got shape ", c.input(1));
  }
  RUNNEL_ASSIGN_OR_RETURN(const int axis, AxisParameter(c, 2, input, "split_dim"));
  if (axis < 0) return SetAllOutputs(c, PartialShape::OfRank(input.rank()));

  const PartialInts sizes(c, 1);
  int64_t total = 0;
  int wildcards = 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    wildcards += sizes[i] == -1;
    if (sizes[i].value_or(0) < -1 || wildcards > 1) {
      return InvalidArgument("size_splits may hold one -1 and no other negative size, got ", sizes);
    }
    if (sizes[i] != -1) total = AddDims(total, sizes[i].value_or(kUnknownDim));
  }
  const bool known = total != kUnknownDim && input.dim(axis) != kUnknownDim;
  const int64_t rest = known ? input.dim(axis) - total : kUnknownDim;
  if (known && (wildcards > 0 ? rest < 0 : rest != 0)) {
    return InvalidArgument("size_splits ", sizes, " do not add up to dimension ", axis, " of ",
                           input);
  }
  PartialShape part = input;
  for (int i = 0; i < c.num_outputs(); ++i) {
    part.set_dim(axis, sizes[i] == -1 ? rest : sizes[i].value_or(kUnknownDim));
    c.set_output(i, part);
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterSplittingOps(OpRegistry& registry) {
  registry.Define("Unpack")
      .Doc("Gives each slice along a dimension as a tensor without that dimension.")
      .Input("value: T")
      .Output("output: num * T")
      .Attr("num: int >= 0")
      .Attr("T: type")
      .Attr("axis: int = 0")
      .MovesElements()
      .Shape(UnpackShape)
      .Kernel([](KernelSetup& s) { return Cut(s, 0, s.attr("axis").Int()); });
  registry.Define("Split")
      .Doc("Cuts a tensor into equal parts along a dimension.")
      .Parameter("split_dim: int32")
      .Input("value: T")
      .Output("output: num_split * T")
      .Attr("num_split: int >= 1")
      .Attr("T: type")
      .MovesElements()
      .Shape(SplitShape)
      .Kernel([](KernelSetup& s) { return Cut(s, 1, s.ints(0)[0]); });
  registry.Define("SplitV")
      .Doc("Cuts a tensor into parts of given sizes along a dimension; -1 takes what is left.")
      .Input("value: T")
      .Parameter("size_splits: Tlen")
      .Parameter("split_dim: int32")
      .Output("output: num_split * T")
      .Attr("num_split: int >= 1")
      .Attr("T: type")
      .Attr("Tlen: {int8, int32, int64} = DT_INT64")
      .MovesElements()
      .Shape(SplitVShape)
      .Kernel([](KernelSetup& s) { return Cut(s, 0, s.ints(2)[0]); });
}

}  // namespace runnel::internal
