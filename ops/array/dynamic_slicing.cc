// XLA's ops that read or replace a box whose place is known only during a run. The start is no
// parameter, so a loop that moves the box needs just one kernel. A box that would stick out is
// moved back until it fits.

#include <algorithm>

#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/integer_view.h"

namespace runnel::internal {
namespace {

absl::Status CheckBoxFits(const PartialShape& box, const PartialShape& whole,
                          absl::string_view name) {
  bool fits = DimsAgree(box.rank(), whole.rank());
  for (int i = 0; fits && i < whole.rank(); ++i) {
    fits = whole.dim(i) == kUnknownDim || box.dim(i) <= whole.dim(i);
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(name, " ", box, " must have the rank of the input ", whole,
                         " and fit within it");
}

// Finds a box in input 0.
class BoxLocator {
 public:
  BoxLocator(const KernelSetup& s, int start_input, const TensorShape& box)
      : input_(start_input), type_(s.input_type(start_input)), steps_(ElementStrides(s.input(0))) {
    for (int i = 0; i < box.rank(); ++i) {
      steps_[i] *= static_cast<int64_t>(ElementBytes(s.input_type(0)));
      last_starts_.push_back(s.input(0).dim(i) - box.dim(i));
    }
  }

  int64_t FirstByte(const KernelContext& c) const {
    const IntegerView start(c.input(input_), type_);
    int64_t offset = 0;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      offset += std::clamp<int64_t>(start[i], 0, last_starts_[i]) * steps_[i];
    }
    return offset;
  }

 private:
  int input_;
  DataType type_;
  Dims steps_;  // In bytes.
  Dims last_starts_;
};

absl::Status DynamicSliceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int rank, RankFromVector(c, 1, "start_indices"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape box, c.input_as_shape(2, "size_indices"));
  const PartialShape whole = MergeShapes(c.input(0), PartialShape::OfRank(rank));
  RUNNEL_RETURN_IF_ERROR(CheckBoxFits(box, whole, "size_indices"));
  c.set_output(0, MergeShapes(box, PartialShape::OfRank(rank)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> DynamicSlice(KernelSetup& s) {
  return [box = BoxLocator(s, 1, s.output(0)),
          copy = StridedCopy(s.input_type(0), AxesToFill(s.output(0), ElementStrides(s.input(0))))](
             KernelContext& c) { copy(c, c.input<char>(0) + box.FirstByte(c), c.output()); };
}

absl::Status DynamicUpdateShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int rank, RankFromVector(c, 2, "indices"));
  const PartialShape whole = MergeShapes(c.input(0), PartialShape::OfRank(rank));
  c.set_output(0, whole);
  return CheckBoxFits(c.input(1), whole, "update");
}

absl::StatusOr<Kernel> DynamicUpdate(KernelSetup& s) {
  const TensorShape& box = s.input(1);
  const Dims strides = ElementStrides(s.input(0));
  CopyAxes axes = AxesToFill(box, ElementStrides(box));
  for (int i = 0; i < box.rank(); ++i) axes[i].destination_stride = strides[i];
  s.AllowInPlace(0);
  return [box = BoxLocator(s, 2, box),
          whole = StridedCopy(s.input_type(0), {{s.input(0).num_elements(), 1, 1}}),
          update = StridedCopy(s.input_type(0), axes)](KernelContext& c) {
    if (c.input(0) != c.output()) whole(c, c.input(0), c.output());
    if (update.tiles() > 0) update(c, c.input(1), c.output<char>() + box.FirstByte(c));
  };
}

}  // namespace

void RegisterDynamicSlicingOps(OpRegistry& registry) {
  registry.Define("XlaDynamicSlice")
      .Doc("Takes a box of a given size, whose start is moved if need be so that it fits.")
      .Input("input: T")
      .Input("start_indices: Tindices")
      .Parameter("size_indices: Tindices")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tindices: {int32, int64}")
      .Shape(DynamicSliceShape)
      .Kernel(DynamicSlice);
  registry.Define("XlaDynamicUpdateSlice")
      .Doc("Gives a copy of the input with `update` at a start that is moved so that it fits.")
      .Input("input: T")
      .Input("update: T")
      .Input("indices: Tindices")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tindices: {int32, int64}")
      .Shape(DynamicUpdateShape)
      .Kernel(DynamicUpdate);
}

}  // namespace runnel::internal
