// Drawing the outlines of boxes on images.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

enum InputIndex { kImages, kBoxes, kColors };

// TensorFlow's, as RGBA. On a grey image all boxes are white.
constexpr float kPalette[][4] = {{1, 1, 0, 1},     {0, 0, 1, 1},     {1, 0, 0, 1},   {0, 1, 0, 1},
                                 {0.5, 0, 0.5, 1}, {0.5, 0.5, 0, 1}, {0.5, 0, 0, 1}, {0, 0, 0.5, 1},
                                 {0, 1, 1, 1},     {1, 0, 1, 1}};

absl::Status DrawingShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape images, WithRank(c.input(kImages), 4, "images"));
  const int64_t channels = images.dim(3);
  if (!DimsAgree(channels, 1) && channels != 3 && channels != 4) {
    return InvalidArgument("images must have 1, 3 or 4 channels, got ", images);
  }
  if (!c.input(kBoxes).IsCompatibleWith({images.dim(0), kUnknownDim, 4})) {
    return InvalidArgument("boxes must have shape [batch,n,4] for images of ", images, ", got ",
                           c.input(kBoxes));
  }
  if (c.num_inputs() > kColors) {
    const PartialShape& colors = c.input(kColors);
    RUNNEL_RETURN_IF_ERROR(CheckRank(colors, 2, "colors"));
    if (colors.dim(1) != kUnknownDim && colors.dim(1) < channels) {
      return InvalidArgument("colors must have at least the ", channels,
                             " channels of the images, got shape ", colors);
    }
  }
  c.set_output(0, std::move(images));
  return absl::OkStatus();
}

// The pixels of a box's two edges along one axis. One that is outside the image is just outside.
struct Edges {
  Edges(float from, float to, int64_t length)
      : size(length), low(PixelAt(from)), high(PixelAt(to)) {
    is_visible = !std::isnan(from) && !std::isnan(to) && low <= high && low < size && high >= 0;
  }

  int64_t PixelAt(float position) const {
    const float pixel = position * static_cast<float>(size - 1);
    return pixel > -1 ? static_cast<int64_t>(std::min<double>(pixel, static_cast<double>(size)))
                      : -1;
  }

  int64_t size;
  int64_t low;
  int64_t high;
  bool is_visible;
};

// Draws the two lines that lie at the edges `across`, and run between the edges `along`.
void DrawLines(const Edges& across, int64_t across_stride, const Edges& along, int64_t along_stride,
               absl::Span<const float> color, float* image) {
  for (const int64_t line : {across.low, across.high}) {
    if (line < 0 || line >= across.size) continue;
    for (const int64_t i : Watched(std::max<int64_t>(along.low, 0),
                                   std::min(along.high + 1, along.size), kStepNanoseconds)) {
      float* const pixel = image + line * across_stride + i * along_stride;
      for (size_t k = 0; k < color.size(); ++k) pixel[k] = color[k];
    }
  }
}

absl::StatusOr<Kernel> DrawBoxes(KernelSetup& s) {
  s.AllowInPlace(kImages);
  const TensorShape colors = s.num_inputs() > kColors ? s.input(kColors) : TensorShape{0, 4};
  return [images = s.input(kImages), count = s.input(kBoxes).dim(1), colors](KernelContext& c) {
    const int64_t height = images.dim(1), width = images.dim(2), channels = images.dim(3);
    const int64_t size = images.Count(1);
    c.ParallelFor(images.dim(0), 0.2 * size + 2.0 * count * (height + width),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t index = begin; index < end; ++index) {
                      float* const image = c.output<float>() + index * size;
                      if (c.output() != c.input(kImages))
                        WatchedCopy(c.input<float>(kImages) + index * size, size, image);
                      for (const int64_t i : Watched(count, 20)) {
                        const float* const box = c.input<float>(kBoxes) + 4 * (index * count + i);
                        const Edges rows(box[0], box[2], height), columns(box[1], box[3], width);
                        if (!rows.is_visible || !columns.is_visible) continue;
                        const float* const color =
                            colors.dim(0) > 0
                                ? c.input<float>(kColors) + i % colors.dim(0) * colors.dim(1)
                                : kPalette[channels == 1 ? 0 : i % std::ssize(kPalette)];
                        DrawLines(rows, width * channels, columns, channels,
                                  absl::MakeConstSpan(color, channels), image);
                        DrawLines(columns, channels, rows, width * channels,
                                  absl::MakeConstSpan(color, channels), image);
                      }
                    }
                  });
  };
}

OpBuilder DefineDrawing(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("images: T")
      .Input("boxes: float")
      .Output("output: T")
      .Attr("T: {float, half} = DT_FLOAT");
  op.ComputesInFloat().Shape(DrawingShape).Kernel(DrawBoxes);
  return op;
}

}  // namespace

void RegisterBoxDrawingOps(OpRegistry& registry) {
  DefineDrawing(registry, "DrawBoundingBoxes")
      .Doc("Draws the outlines of boxes on a batch of images, in ten colours by turns.");
  DefineDrawing(registry, "DrawBoundingBoxesV2")
      .Doc("Is DrawBoundingBoxes with the given colours, if there are any.")
      .Input("colors: float");
}

}  // namespace runnel::internal
