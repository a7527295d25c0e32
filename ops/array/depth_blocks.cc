// Ops that move blocks of an image into its channels, and back.

#include <algorithm>

#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/piecewise_copy.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/window.h"

namespace runnel::internal {
namespace {

// NCHW_VECT_C is NCHW with groups of channels, whose members lie along a fifth dimension.
int ImageRank(const AttrMap& attrs) {
  return attrs["data_format"].String() == "NCHW_VECT_C" ? 5 : 4;
}

absl::Status DepthBlocksShape(ShapeContext& c, bool to_depth) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, WithRank(c.input(0), ImageRank(c.attrs()), "input"));
  const ImageLayout layout = ImageLayout::Of(c.attrs(), 2);
  const int64_t block = c.attr("block_size").Int();
  for (const int axis : {layout.spatial_dim(0), layout.spatial_dim(1), layout.channel_dim()}) {
    const bool is_depth = axis == layout.channel_dim();
    const int64_t factor = is_depth ? MultiplyDims(block, block) : block;
    const int64_t size = shape.dim(axis);
    if (size == kUnknownDim) continue;
    const bool grows = is_depth == to_depth;
    if (grows ? MultiplyDims(size, factor) > kMaxElements : size % factor != 0) {
      return InvalidArgument("block_size ", block, " does not fit dimension ", axis, " of ",
                             c.input(0));
    }
    shape.set_dim(axis, grows ? size * factor : size / factor);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

Kernel MoveDepthBlocks(KernelSetup& s, bool to_depth) {
  const TensorShape& space = to_depth ? s.input(0) : s.output(0);
  const TensorShape& deep = to_depth ? s.output(0) : s.input(0);
  const Dims from = ElementStrides(space);
  const Dims to = ElementStrides(deep);
  const ImageLayout layout = ImageLayout::Of(s.attrs(), 2);
  const int64_t block = s.attr("block_size").Int();
  const int y = layout.spatial_dim(0);
  const int x = layout.spatial_dim(1);
  const int depth = layout.channel_dim();
  const int64_t pixel = space.dim(depth) * to[depth];
  CopyAxis axes[] = {{space.dim(0), from[0], to[0]},
                     {deep.dim(y), block * from[y], to[y]},
                     {deep.dim(x), block * from[x], to[x]},
                     {block, from[y], block * pixel},
                     {block, from[x], pixel},
                     {space.dim(depth), from[depth], to[depth]},
                     {space.Count(4), 1, 1}};
  if (!to_depth) {
    for (CopyAxis& axis : axes) std::swap(axis.source_stride, axis.destination_stride);
  }
  return CopyKernel(s, CopySource::Input(0), axes);
}

void DefineDepthBlocks(OpRegistry& registry, absl::string_view name, bool to_depth,
                       absl::string_view doc) {
  registry.Define(name)
      .Doc(doc)
      .Input("input: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("block_size: int >= 2")
      .Attr("data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'")
      .ShapeClosure([to_depth](ShapeContext& c) { return DepthBlocksShape(c, to_depth); })
      .Kernel([to_depth](KernelSetup& s) { return MoveDepthBlocks(s, to_depth); });
}

absl::StatusOr<Window> PatchWindow(const AttrMap& attrs, const PartialShape& images) {
  const ImageLayout layout;
  RUNNEL_ASSIGN_OR_RETURN(const Dims sizes,
                          layout.SpatialEntries(attrs["ksizes"].Ints(), "ksizes"));
  RUNNEL_RETURN_IF_ERROR(layout.SpatialEntries(attrs["rates"].Ints(), "rates").status());
  return SlideWindow({{"padding", attrs["padding"]}, {"dilations", attrs["rates"]}}, images, sizes,
                     attrs["strides"].Ints(), "images");
}

absl::Status PatchesShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window, PatchWindow(c.attrs(), c.input(0)));
  const int64_t taps = MultiplyDims(window.axis(0).size, window.axis(1).size);
  c.set_output(0, window.OutputShape(MultiplyDims(taps, window.channels)));
  return absl::OkStatus();
}

// One spatial dimension, copied from the image to the patches.
struct PatchDimension {
  // A step that is never taken may be too large to multiply.
  int64_t ImageStep(int64_t count, int64_t step) const {
    return count > 1 ? step * image_stride : 0;
  }

  // For a window that stays within the image.
  CopyPiece AllTaps() const {
    return {.inner = {axis.size, ImageStep(axis.size, axis.dilation), tap_stride},
            .outer = {axis.output, ImageStep(axis.output, axis.stride), patch_stride}};
  }

  // The patches in which this tap lies within the image.
  CopyPiece operator()(int64_t tap) const {
    const int64_t shift = tap * axis.dilation - axis.pad_before;
    const auto first_from = [&](int64_t position) {
      return std::clamp<int64_t>((position - shift + axis.stride - 1) / axis.stride, 0,
                                 axis.output);
    };
    const int64_t first = first_from(0);
    const int64_t count = first_from(axis.input) - first;
    if (count == 0) return {{0, 0, 0}};
    return {.inner = {count, ImageStep(count, axis.stride), patch_stride},
            .source_offset = (first * axis.stride + shift) * image_stride,
            .destination_offset = first * patch_stride + tap * tap_stride};
  }

  WindowAxis axis;
  int64_t image_stride;
  int64_t patch_stride;
  int64_t tap_stride;
};

absl::StatusOr<Kernel> ExtractImagePatches(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window, PatchWindow(s.attrs(), s.input(0)));
  const Dims from = ElementStrides(s.input(0));
  const Dims to = ElementStrides(s.output(0));
  PiecewiseCopy copy;
  copy.AddWholeDimension({window.batch, from[0], to[0]});
  copy.AddWholeDimension({window.channels, 1, 1});
  int64_t tap_stride = window.channels;
  for (const int i : {1, 0}) {
    const PatchDimension dimension = {window.axis(i), from[i + 1], to[i + 1], tap_stride};
    if (dimension.axis.pad_before + dimension.axis.pad_after == 0) {
      copy.AddDimension({dimension.AllTaps()});
    } else {
      copy.AddDimension(dimension.axis.size, dimension);
      copy.ZeroTheRest();
    }
    tap_stride *= dimension.axis.size;
  }
  return copy.MakeKernel(s);
}

}  // namespace

void RegisterDepthBlockOps(OpRegistry& registry) {
  DefineDepthBlocks(registry, "SpaceToDepth", /*to_depth=*/true,
                    "Moves each square block of pixels into the channels of one pixel.");
  DefineDepthBlocks(registry, "DepthToSpace", /*to_depth=*/false,
                    "Spreads the channels of each pixel over a square block of pixels.");
  registry.Define("ExtractImagePatches")
      .Doc(
          "Puts the pixels under each position of a sliding window into the channels of one pixel.")
      .Input("images: T")
      .Output("patches: T")
      .Attr("ksizes: list(int) >= 4")
      .Attr("strides: list(int) >= 4")
      .Attr("rates: list(int) >= 4")
      .Attr("T: {numbertype, bool}")
      .Attr("padding: {'SAME', 'VALID'}")
      .Shape(PatchesShape)
      .Kernel(ExtractImagePatches);
}

}  // namespace runnel::internal
