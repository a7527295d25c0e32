// Ops that move blocks of space into the batch, and back. Call one side the space tensor,
// [batch, spatial..., rest...], and the other the batched one,
// [offset in block... x batch, blocks..., rest...].

#include <algorithm>

#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/piecewise_copy.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

// The last input is the paddings or the crops. The old ops have the attr block_size for two
// spatial dimensions in place of input 1.
int MarginsInput(int num_inputs) { return num_inputs - 1; }

// The size of a block in each spatial dimension, with kUnknownDim where it is not known.
absl::StatusOr<PartialShape> BlockShape(ShapeContext& c) {
  if (c.num_inputs() == 2) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 4, "input"));
    const int64_t size = c.attr("block_size").Int();
    const PartialShape block({size, size});
    RUNNEL_RETURN_IF_ERROR(block.Validate());
    return block;
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape block, c.input_as_shape(1, "block_shape"));
  if (std::ranges::count(block.dim_sizes(), 0) > 0) {
    return InvalidArgument("block_shape must be positive, got ", block);
  }
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), block.rank() + 1, "input"));
  return block;
}

absl::Status BlocksShape(ShapeContext& c, bool to_batch) {
  const int margins_input = MarginsInput(c.num_inputs());
  const char* name = to_batch ? "paddings" : "crops";
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape block, BlockShape(c));
  RUNNEL_RETURN_IF_ERROR(CheckPairs(c, margins_input, block.rank(), name));
  const PartialInts margins(c, margins_input);
  const PartialShape& input = c.input(0);
  PartialShape shape = c.num_inputs() == 2 ? MergeShapes(input, PartialShape::OfRank(4)) : input;
  if (block.unknown_rank()) shape = PartialShape::OfRank(input.rank());

  for (int i = 0; i < block.rank(); ++i) {
    const int64_t margin =
        AddDims(margins[2 * i].value_or(kUnknownDim), margins[2 * i + 1].value_or(kUnknownDim));
    const int64_t size = input.dim(i + 1);
    const int64_t padded = to_batch ? AddDims(size, margin) : MultiplyDims(size, block.dim(i));
    shape.set_dim(i + 1, kUnknownDim);
    if (padded == kUnknownDim || margin == kUnknownDim || block.dim(i) == kUnknownDim) continue;
    if (padded > kMaxElements || (to_batch ? padded % block.dim(i) != 0 : margin > padded)) {
      return InvalidArgument("blocks of ", block, " with ", name, " ", margins,
                             " do not fit dimension ", i + 1, " of ", input);
    }
    shape.set_dim(i + 1, to_batch ? padded / block.dim(i) : padded - margin);
  }

  const int64_t batch = input.dim(0);
  const int64_t cells = block.num_elements();
  if (batch == kUnknownDim || cells == kUnknownDim) {
    shape.set_dim(0, kUnknownDim);
  } else if (to_batch || batch % cells == 0) {
    shape.set_dim(0, to_batch ? MultiplyDims(batch, cells) : batch / cells);
  } else {
    return InvalidArgument("the batch of ", input, " is not a multiple of ", cells,
                           ", the size of a block of ", block);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

// One spatial dimension, copied from the space tensor to the batched one.
struct BlockedDimension {
  // At most three: the end of a block, whole blocks, and the start of a block.
  void AddPiecesTo(PiecewiseCopy& copy) const {
    CopyPiece pieces[3];
    int count = 0;
    for (int64_t done = 0; done < size;) {
      const int64_t offset = (margin + done) % block;
      const int64_t length = std::min(block - offset, size - done);
      const int64_t blocks = length == block ? (size - done) / block : 1;
      pieces[count++] = {
          .inner = {length, space_stride, offset_stride},
          .source_offset = done * space_stride,
          .destination_offset = (margin + done) / block * block_stride + offset * offset_stride,
          .outer = {blocks, length * space_stride, block_stride}};
      done += blocks * length;
    }
    copy.AddDimension(absl::MakeConstSpan(pieces, count));
  }

  int64_t size;
  int64_t block;
  int64_t margin;
  int64_t space_stride;
  int64_t block_stride;
  int64_t offset_stride;
};

Kernel MoveBlocks(KernelSetup& s, bool to_batch) {
  const TensorShape& space = to_batch ? s.input(0) : s.output(0);
  const TensorShape& batched = to_batch ? s.output(0) : s.input(0);
  const Dims block = s.num_inputs() == 2 ? Dims(2, s.attr("block_size").Int()) : s.ints(1);
  const Dims margins = s.ints(MarginsInput(s.num_inputs()));
  const int spatial_rank = static_cast<int>(block.size());
  const Dims space_strides = ElementStrides(space);
  const Dims batched_strides = ElementStrides(batched);

  PiecewiseCopy copy;
  copy.AddWholeDimension({space.dim(0), space_strides[0], batched_strides[0]});
  copy.AddWholeDimension({space.Count(spatial_rank + 1), 1, 1});
  int64_t offset_stride = space.dim(0) * batched_strides[0];
  for (int i = spatial_rank - 1; i >= 0; --i) {
    BlockedDimension{.size = space.dim(i + 1),
                     .block = block[i],
                     .margin = margins[2 * i],
                     .space_stride = space_strides[i + 1],
                     .block_stride = batched_strides[i + 1],
                     .offset_stride = offset_stride}
        .AddPiecesTo(copy);
    offset_stride *= block[i];
  }
  if (!to_batch) copy.Invert();
  if (to_batch && space.num_elements() < batched.num_elements()) copy.ZeroTheRest();
  return copy.MakeKernel(s);
}

OpBuilder DefineBlocks(OpRegistry& registry, absl::string_view name, bool to_batch) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T")
      .Output("output: T")
      .Attr("T: type")
      .ShapeClosure([to_batch](ShapeContext& c) { return BlocksShape(c, to_batch); })
      .Kernel([to_batch](KernelSetup& s) { return MoveBlocks(s, to_batch); });
  return op;
}

}  // namespace

void RegisterBatchBlockOps(OpRegistry& registry) {
  DefineBlocks(registry, "SpaceToBatchND", /*to_batch=*/true)
      .Doc("Pads the spatial dimensions with zeros, and moves each offset in a block to the batch.")
      .Parameter("block_shape: Tblock_shape")
      .Parameter("paddings: Tpaddings")
      .Attr("Tblock_shape: {int32, int64} = DT_INT32")
      .Attr("Tpaddings: {int32, int64} = DT_INT32");
  DefineBlocks(registry, "BatchToSpaceND", /*to_batch=*/false)
      .Doc("Interleaves batch entries into spatial blocks, and crops; it undoes SpaceToBatchND.")
      .Parameter("block_shape: Tblock_shape")
      .Parameter("crops: Tcrops")
      .Attr("Tblock_shape: {int32, int64} = DT_INT32")
      .Attr("Tcrops: {int32, int64} = DT_INT32");
  DefineBlocks(registry, "SpaceToBatch", /*to_batch=*/true)
      .Doc("Does what SpaceToBatchND does, for images and square blocks.")
      .Parameter("paddings: Tpaddings")
      .Attr("Tpaddings: {int32, int64} = DT_INT32")
      .Attr("block_size: int >= 2");
  DefineBlocks(registry, "BatchToSpace", /*to_batch=*/false)
      .Doc("Does what BatchToSpaceND does, for images and square blocks.")
      .Parameter("crops: Tidx")
      .Attr("block_size: int >= 2")
      .Attr("Tidx: {int32, int64} = DT_INT32");
}

}  // namespace runnel::internal
