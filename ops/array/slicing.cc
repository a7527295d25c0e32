// Ops that read or replace a box of a tensor.

#include "runnel/graph/node_spec.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/array/slice_spec.h"

namespace runnel::internal {
namespace {

// The length that the vector inputs [1, end) share, or kUnknownDim.
absl::StatusOr<int64_t> CommonLength(ShapeContext& c, int end, absl::string_view names) {
  int64_t length = kUnknownDim;
  for (int i = 1; i < end; ++i) {
    if (!DimsAgree(c.input(i).rank(), 1) || !DimsAgree(c.input(i).dim(0), length)) {
      return InvalidArgument(names, " must be vectors of one length, got shapes ", c.input(1),
                             " and ", c.input(std::max(i, 2)));
    }
    length = MergeDims(length, c.input(i).dim(0));
  }
  return length;
}

absl::Status SliceShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CommonLength(c, 3, "begin and size").status());
  const bool size_tells = c.input(2).IsFullyDefined();
  RUNNEL_ASSIGN_OR_RETURN(const int rank,
                          RankFromVector(c, size_tells ? 2 : 1, "each of begin and size"));
  if (rank < 0) return absl::OkStatus();
  const PartialInts begin(c, 1);
  const PartialInts size(c, 2);
  Dims sizes(rank);
  for (int i = 0; i < rank; ++i) {
    const int64_t whole = c.input(0).dim(i);
    const int64_t start = begin[i].value_or(0);
    sizes[i] = size[i].value_or(kUnknownDim);
    if (start < 0 || sizes[i] < -1 ||
        (whole != kUnknownDim && std::max<int64_t>(sizes[i], 0) > whole - start)) {
      return InvalidArgument("begin ", begin, " and size ", size, " do not lie within ",
                             c.input(0));
    }
    if (size[i] == -1 && begin[i] && whole != kUnknownDim) sizes[i] = whole - start;
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Slice(KernelSetup& s) {
  const Dims strides = ElementStrides(s.input(0));
  const Dims begin = s.ints(1);
  int64_t offset = 0;
  for (size_t i = 0; i < begin.size(); ++i) offset += begin[i] * strides[i];
  return CopyKernel(s, CopySource::Input(0, offset), AxesToFill(s.output(0), strides));
}

absl::StatusOr<PartialShape> SlicedShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t length, CommonLength(c, 4, "begin, end and strides"));
  if (length == kUnknownDim || c.input(0).unknown_rank()) return PartialShape();
  RUNNEL_ASSIGN_OR_RETURN(const SliceSpec spec,
                          SliceSpec::Parse(c.attrs(), c.input(0), length, PartialInts(c, 1),
                                           PartialInts(c, 2), PartialInts(c, 3)));
  return spec.shape();
}

absl::StatusOr<SliceSpec> SpecOf(const KernelSetup& s) {
  return SliceSpec::Parse(s.attrs(), s.input(0), s.input(1).dim(0), PartialInts(*s.constant(1)),
                          PartialInts(*s.constant(2)), PartialInts(*s.constant(3)));
}

absl::Status StridedSliceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, SlicedShape(c));
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> StridedSlice(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const SliceSpec spec, SpecOf(s));
  Dims strides;
  const int64_t offset = spec.Locate(ElementStrides(s.input(0)), strides);
  return CopyKernel(s, CopySource::Input(0, offset), AxesToFill(s.output(0), strides));
}

absl::Status UpdateShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape slice, SlicedShape(c));
  RUNNEL_RETURN_IF_ERROR(slice.Validate());
  const PartialShape& value = c.input(4);
  for (int back = 1; !slice.unknown_rank() && back <= value.rank(); ++back) {
    const int64_t size = value.dim(-back);
    if (size == 1 || DimsAgree(size, back <= slice.rank() ? slice.dim(-back) : 1)) continue;
    return InvalidArgument("cannot broadcast value ", value, " to the slice's shape ", slice);
  }
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> Update(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const SliceSpec spec, SpecOf(s));
  const TensorShape slice(spec.shape());
  Dims strides;
  const int64_t offset = spec.Locate(ElementStrides(s.input(0)), strides);
  CopyAxes axes = AxesToFill(slice, StridesToBroadcast(s.input(4), slice.rank()));
  for (int i = 0; i < slice.rank(); ++i) axes[i].destination_stride = strides[i];
  s.AllowInPlace(0);
  return [whole = StridedCopy(s.input_type(0), {{s.input(0).num_elements(), 1, 1}}),
          update = StridedCopy(s.input_type(0), axes, 0, offset)](KernelContext& c) {
    if (c.input(0) != c.output(0)) whole(c, c.input(0), c.output(0));
    update(c, c.input(4), c.output(0));
  };
}

OpBuilder DefineStrided(OpRegistry& registry, absl::string_view name, absl::string_view index) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T")
      .Parameter("begin: Index")
      .Parameter("end: Index")
      .Parameter("strides: Index")
      .Output("output: T")
      .Attr("T: type")
      .Attr(index)
      .Attr("begin_mask: int = 0")
      .Attr("end_mask: int = 0")
      .Attr("ellipsis_mask: int = 0")
      .Attr("new_axis_mask: int = 0")
      .Attr("shrink_axis_mask: int = 0")
      .MovesElements();
  return op;
}

}  // namespace

void RegisterSlicingOps(OpRegistry& registry) {
  registry.Define("Slice")
      .Doc("Takes the box of a given size that starts at `begin`; a size of -1 takes the rest.")
      .Input("input: T")
      .Parameter("begin: Index")
      .Parameter("size: Index")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Index: {int32, int64}")
      .MovesElements()
      .Shape(SliceShape)
      .Kernel(Slice);
  DefineStrided(registry, "StridedSlice", "Index: {int16, int32, int64}")
      .Doc("Slices as NumPy does, with steps, single indices, new dimensions and an ellipsis.")
      .Shape(StridedSliceShape)
      .Kernel(StridedSlice);
  DefineStrided(registry, "TensorStridedSliceUpdate", "Index: {int32, int64}")
      .Doc("Gives a copy of the input in which `value` is broadcast over a strided slice.")
      .Input("value: T")
      .Shape(UpdateShape)
      .Kernel(Update);
}

}  // namespace runnel::internal
