// Ops that reverse or rotate elements along dimensions.

#include <bitset>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/piecewise_copy.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/integer_view.h"

namespace runnel::internal {
namespace {

using AxisSet = std::bitset<kMaxRank + 1>;

Kernel ReverseAlong(KernelSetup& s, const AxisSet& reversed) {
  const TensorShape& shape = s.input(0);
  Dims strides = ElementStrides(shape);
  int64_t offset = 0;
  for (int i = 0; i < shape.rank(); ++i) {
    if (!reversed[i]) continue;
    offset += (shape.dim(i) - 1) * strides[i];
    strides[i] = -strides[i];
  }
  return CopyKernel(s, CopySource::Input(0, offset), AxesToFill(shape, strides));
}

absl::Status ReverseShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int rank, RankFromVector(c, 1, "dims"));
  c.set_output(0, MergeShapes(c.input(0), PartialShape::OfRank(rank)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Reverse(KernelSetup& s) {
  const auto* flags = static_cast<const uint8_t*>(s.constant(1)->data());
  AxisSet reversed;
  for (int i = 0; i < s.input(0).rank(); ++i) reversed[i] = flags[i] != 0;
  return ReverseAlong(s, reversed);
}

absl::Status ReverseV2Shape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "axis"));
  const std::optional<Dims> axes = c.input_ints(1);
  // As in TensorFlow, a scalar is its own reverse whatever the axes.
  if (axes && c.input(0).rank() > 0) {
    AxisSet seen;
    for (const int64_t given : *axes) {
      RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, c.input(0).rank()));
      if (seen[axis]) return InvalidArgument("axis ", *axes, " names dimension ", axis, " twice");
      seen[axis] = true;
    }
  }
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> ReverseV2(KernelSetup& s) {
  AxisSet reversed;
  const int rank = s.input(0).rank();
  for (const int64_t axis : rank > 0 ? s.ints(1) : Dims())
    reversed[PositiveAxis(axis, rank)] = true;
  return ReverseAlong(s, reversed);
}

absl::Status RollShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "input"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(1), 1, "shift"));
  if (!c.input(1).IsCompatibleWith(c.input(2))) {
    return InvalidArgument("shift and axis must have one shape, got ", c.input(1), " and ",
                           c.input(2));
  }
  const std::optional<Dims> axes = c.input_ints(2);
  if (axes && !c.input(0).unknown_rank()) {
    for (const int64_t axis : *axes) {
      RUNNEL_RETURN_IF_ERROR(NormalizeAxis(axis, c.input(0).rank()).status());
    }
  }
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> Roll(KernelSetup& s) {
  const TensorShape& shape = s.input(0);
  const Dims given = s.ints(1);
  const Dims axes = s.ints(2);
  Dims shifts(shape.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = PositiveAxis(axes[i], shape.rank());
    const int64_t size = shape.dim(axis);
    shifts[axis] = (shifts[axis] + given[i] % size + size) % size;
  }
  const Dims strides = ElementStrides(shape);
  PiecewiseCopy copy;
  for (int i = 0; i < shape.rank(); ++i) {
    const int64_t stride = strides[i];
    const int64_t kept = shape.dim(i) - shifts[i];
    const CopyPiece pieces[] = {{{kept, stride, stride}, 0, shifts[i] * stride},
                                {{shifts[i], stride, stride}, kept * stride, 0}};
    copy.AddDimension(absl::MakeConstSpan(pieces, shifts[i] == 0 ? 1 : 2));
  }
  return copy.MakeKernel(s);
}

absl::Status ReverseSequenceShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "seq_lengths"));
  const int64_t sequence = c.attr("seq_dim").Int();
  const int64_t batch = c.attr("batch_dim").Int();
  const int rank = shape.unknown_rank() ? kMaxRank : shape.rank();
  if (sequence == batch || std::min(sequence, batch) < 0 || std::max(sequence, batch) >= rank) {
    return InvalidArgument("seq_dim and batch_dim must be two dimensions of ", shape, ", got ",
                           sequence, " and ", batch);
  }
  const int axis = static_cast<int>(batch);
  if (!DimsAgree(shape.dim(axis), c.input(1).dim(0))) {
    return InvalidArgument("seq_lengths has shape ", c.input(1), ", but dimension ", batch, " of ",
                           shape, " is ", shape.dim(axis));
  }
  shape.set_dim(axis, MergeDims(shape.dim(axis), c.input(1).dim(0)));
  c.set_output(0, shape);
  return absl::OkStatus();
}

struct SequenceReversal {
  int64_t Length(const KernelContext& c, int64_t i) const {
    return IntegerView(c.input(1), length_type)[i];
  }

  void ReverseOne(const KernelContext& c, int64_t i) const {
    const int64_t length = Length(c, i);
    const int64_t stride = axes[sequence].source_stride;
    const int64_t start = i * axes[batch].source_stride;
    const int64_t rest = start + length * stride;
    CopyAxes part = axes;
    part[batch].size = 1;
    part[sequence] = {length, -stride, stride};
    StridedCopy(type, part, rest - stride, start)(c.input(0), c.output(0));
    part[sequence] = {axes[sequence].size - length, stride, stride};
    StridedCopy(type, part, rest, rest)(c.input(0), c.output(0));
  }

  absl::Status operator()(KernelContext& c) const {
    for (const int64_t i : Watched(axes[batch].size)) {
      if (Length(c, i) >= 0 && Length(c, i) <= axes[sequence].size) continue;
      return InvalidArgument("seq_lengths[", i, "] = ", Length(c, i), " is not in [0, ",
                             axes[sequence].size, "]");
    }
    c.ParallelFor(axes[batch].size, nanoseconds_each, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ReverseOne(c, i);
    });
    return absl::OkStatus();
  }

  DataType type;
  DataType length_type;
  CopyAxes axes;
  int64_t sequence;
  int64_t batch;
  double nanoseconds_each;
};

absl::StatusOr<Kernel> ReverseSequence(KernelSetup& s) {
  const TensorShape& shape = s.input(0);
  const int64_t elements_each = shape.num_elements() / s.input(1).num_elements();
  return SequenceReversal{.type = s.input_type(0),
                          .length_type = s.input_type(1),
                          .axes = AxesToFill(shape, ElementStrides(shape)),
                          .sequence = s.attr("seq_dim").Int(),
                          .batch = s.attr("batch_dim").Int(),
                          .nanoseconds_each = 100 + 0.2 * static_cast<double>(elements_each)};
}

}  // namespace

void RegisterReversingOps(OpRegistry& registry) {
  registry.Define("ReverseV2")
      .Doc("Reverses the order of elements along the listed dimensions.")
      .Input("tensor: T")
      .Parameter("axis: Tidx")
      .Output("output: T")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .Attr("T: {numbertype, bool, string}")
      .MovesElements()
      .Shape(ReverseV2Shape)
      .Kernel(ReverseV2);
  registry.Define("Reverse")
      .Doc("Reverses the order of elements along the dimensions whose flag is true.")
      .Input("tensor: T")
      .Parameter("dims: bool")
      .Output("output: T")
      .Attr("T: {numbertype, bool, string}")
      .MovesElements()
      .Shape(ReverseShape)
      .Kernel(Reverse);
  registry.Define("Roll")
      .Doc("Shifts elements along dimensions; those that pass one end come in at the other.")
      .Input("input: T")
      .Parameter("shift: Tshift")
      .Parameter("axis: Taxis")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tshift: {int32, int64}")
      .Attr("Taxis: {int32, int64}")
      .MovesElements()
      .Shape(RollShape)
      .Kernel(Roll);
  registry.Define("ReverseSequence")
      .Doc("Reverses the first seq_lengths[i] steps of each sequence i in a batch.")
      .Input("input: T")
      .Input("seq_lengths: Tlen")
      .Output("output: T")
      .Attr("seq_dim: int")
      .Attr("batch_dim: int = 0")
      .Attr("T: type")
      .Attr("Tlen: {int32, int64} = DT_INT64")
      .Shape(ReverseSequenceShape)
      .Kernel(ReverseSequence);
}

}  // namespace runnel::internal
