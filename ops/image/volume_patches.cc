// ExtractVolumePatches. Its window has no gaps, so each line of a patch is one run of the volume.

#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/window.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::StatusOr<Window> VolumeWindow(const AttrMap& attrs, const PartialShape& input) {
  RUNNEL_ASSIGN_OR_RETURN(const Dims sizes, ImageLayout{.spatial_rank = 3}.SpatialEntries(
                                                attrs["ksizes"].Ints(), "ksizes"));
  RUNNEL_ASSIGN_OR_RETURN(Window window, SlideWindow(attrs, input, sizes, attrs["strides"].Ints()));
  if (attrs["padding"].String() == "VALID" || !input.IsFullyDefined()) return window;
  // Unlike TensorFlow's other windows, these are centred even where they do not reach the edges.
  for (WindowAxis& axis : window.axes)
    axis.pad_before = ((axis.output - 1) * axis.stride + axis.size - axis.input) / 2;
  return window;
}

absl::Status VolumePatchesShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window, VolumeWindow(c.attrs(), c.input(0)));
  int64_t channels = window.channels;
  for (const WindowAxis& axis : window.axes) channels = MultiplyDims(channels, axis.size);
  c.set_output(0, window.OutputShape(channels));
  return absl::OkStatus();
}

// Writes one line of each patch along a row of the output. `line` is null in the padding.
void CopyLines(const char* line, const WindowAxis& axis, int64_t pixel_bytes, int64_t patch_bytes,
               char* output) {
  const int64_t bytes = axis.size * pixel_bytes,
                length = line == nullptr ? 0 : axis.input * pixel_bytes;
  for (const int64_t x : Watched(axis.output, 4 + kByteNanoseconds * bytes)) {
    const int64_t start = (x * axis.stride - axis.pad_before) * pixel_bytes;
    const int64_t first = std::max<int64_t>(start, 0),
                  inside = std::min(start + bytes, length) - first;
    char* const patch = output + x * patch_bytes;
    if (inside < bytes) std::memset(patch, 0, bytes);
    if (inside > 0) std::memcpy(patch + first - start, line + first, inside);
  }
}

absl::StatusOr<Kernel> ExtractVolumePatches(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window, VolumeWindow(s.attrs(), s.input(0)));
  const int64_t bytes = ElementBytes(s.input_type(0));
  return [axes = window.axes, rows = s.output(0).Count(0, 3), pixel_bytes = window.channels * bytes,
          patch_bytes = s.output(0).dim(4) * bytes](KernelContext& c) {
    const WindowAxis &planes = axes[0], &height = axes[1], &width = axes[2];
    const double nanoseconds =
        width.output * (3.0 * planes.size * height.size + 0.05 * patch_bytes);
    c.ParallelFor(rows, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t plane = row / height.output, volume = plane / planes.output;
        const int64_t front = plane % planes.output * planes.stride - planes.pad_before;
        const int64_t top = row % height.output * height.stride - height.pad_before;
        char* output = c.output<char>() + row * width.output * patch_bytes;
        for (int64_t z = front; z < front + planes.size; ++z) {
          for (int64_t y = top; y < top + height.size; ++y, output += width.size * pixel_bytes) {
            const bool is_inside = z >= 0 && z < planes.input && y >= 0 && y < height.input;
            const char* const line =
                is_inside ? c.input<char>(0) + ((volume * planes.input + z) * height.input + y) *
                                                   width.input * pixel_bytes
                          : nullptr;
            CopyLines(line, width, pixel_bytes, patch_bytes, output);
          }
        }
      }
    });
  };
}

}  // namespace

void RegisterVolumePatchOps(OpRegistry& registry) {
  registry.Define("ExtractVolumePatches")
      .Doc(
          "Puts the voxels under each position of a sliding window into the channels of one voxel.")
      .Input("input: T")
      .Output("patches: T")
      .Attr("ksizes: list(int) >= 5")
      .Attr("strides: list(int) >= 5")
      .Attr("T: realnumbertype")
      .Attr("padding: {'SAME', 'VALID'}")
      .Shape(VolumePatchesShape)
      .Kernel(ExtractVolumePatches);
}

}  // namespace runnel::internal
