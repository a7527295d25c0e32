// Ops that add borders.

#include "runnel/ops/array/copy_bands.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

absl::Status PadShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckPairs(c, 1, input.rank(), "paddings"));
  if (c.num_inputs() > 2) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "constant_values"));
  const int64_t rank = MergeDims(input.rank(), c.input(1).dim(0));
  if (rank < 0) return absl::OkStatus();
  const PartialInts paddings(c, 1);
  Dims sizes(rank);
  for (int i = 0; i < rank; ++i) {
    sizes[i] = AddDims(input.dim(i), AddDims(paddings[2 * i].value_or(kUnknownDim),
                                             paddings[2 * i + 1].value_or(kUnknownDim)));
    if (sizes[i] > kMaxElements) {
      return InvalidArgument("paddings ", paddings, " make ", input, " too large");
    }
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

// The elements at each edge that a mirror does not repeat.
int64_t SkippedAtEdge(const AttrMap& attrs) { return attrs["mode"].String() == "REFLECT" ? 1 : 0; }

absl::Status MirrorPadShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(PadShape(c));
  const PartialInts paddings(c, 1);
  for (int i = 0; i < 2 * c.input(0).rank(); ++i) {
    const int64_t size = c.input(0).dim(i / 2);
    const int64_t most = std::max<int64_t>(size - SkippedAtEdge(c.attrs()), 0);
    if (size == kUnknownDim || paddings[i].value_or(0) <= most) continue;
    return InvalidArgument("dimension ", i / 2, " of ", c.input(0), " can mirror at most ", most,
                           " elements in mode ", c.attr("mode").String(), ", got paddings ",
                           paddings);
  }
  return absl::OkStatus();
}

// One side of the border in one dimension. It spans the input's part of the dimensions before that
// one, and the whole of those after.
struct Border {
  CopyAxes axes;  // With the output's strides on both sides.
  int64_t offset;
  int dimension;
  bool after;
};

// Copies the input, then has `add` plan each border, from the last dimension to the first.
Kernel PadWith(KernelSetup& s, absl::FunctionRef<void(CopyPlan&, Border)> add) {
  const TensorShape& input = s.input(0);
  const Dims paddings = s.ints(1);
  const Dims strides = ElementStrides(s.output(0));
  CopyAxes axes = AxesToFill(input, ElementStrides(input));
  int64_t offset = 0;
  for (int i = 0; i < input.rank(); ++i) {
    axes[i].destination_stride = strides[i];
    offset += paddings[2 * i] * strides[i];
  }
  CopyPlan plan(s);
  plan.Add(CopySource::Input(0), axes, offset);
  for (CopyAxis& axis : axes) axis.source_stride = axis.destination_stride;
  for (int i = input.rank() - 1; i >= 0; --i) {
    const int64_t end = offset + input.dim(i) * strides[i];
    offset -= paddings[2 * i] * strides[i];
    for (const bool after : {false, true}) {
      axes[i].size = paddings[2 * i + after];
      if (axes[i].size > 0) add(plan, {axes, after ? end : offset, i, after});
    }
    axes[i].size = s.output(0).dim(i);
  }
  return plan.Finish();
}

absl::StatusOr<Kernel> Pad(KernelSetup& s) {
  const CopySource value = s.num_inputs() > 2 ? CopySource::Input(2) : CopySource::Zero();
  if (s.WantsBands()) OfferToPad(s);
  return PadWith(s, [&](CopyPlan& plan, const Border& border) {
    plan.AddFill(value, border.axes, border.offset);
  });
}

// A border mirrors the output, so that corners take the borders of later dimensions with them.
absl::StatusOr<Kernel> MirrorPad(KernelSetup& s) {
  const int64_t skipped = SkippedAtEdge(s.attrs());
  return PadWith(s, [&](CopyPlan& plan, Border border) {
    CopyAxis& axis = border.axes[border.dimension];
    const int64_t steps = border.after ? -1 - skipped : 2 * axis.size - 1 + skipped;
    const int64_t mirrored = border.offset + steps * axis.source_stride;
    axis.source_stride = -axis.source_stride;
    plan.NextStage();
    plan.Add(CopySource::Output(mirrored), border.axes, border.offset);
  });
}

OpBuilder DefinePad(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T")
      .Parameter("paddings: Tpaddings")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tpaddings: {int32, int64} = DT_INT32")
      .MovesElements();
  return op;
}

}  // namespace

void RegisterPaddingOps(OpRegistry& registry) {
  DefinePad(registry, "Pad")
      .Doc("Adds zeros before and after each dimension.")
      .Shape(PadShape)
      .Kernel(Pad);
  DefinePad(registry, "PadV2")
      .Doc("Adds copies of a value before and after each dimension.")
      .Input("constant_values: T")
      .Shape(PadShape)
      .Kernel(Pad);
  DefinePad(registry, "MirrorPad")
      .Doc("Adds mirrored elements before and after each dimension; SYMMETRIC repeats the edge.")
      .Attr("mode: {'REFLECT', 'SYMMETRIC'}")
      .Shape(MirrorPadShape)
      .Kernel(MirrorPad);
}

}  // namespace runnel::internal
