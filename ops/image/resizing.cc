// Resizing batches of images, and its gradients.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/ops/kernel/band_form.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

absl::Status CheckAlignment(const ShapeContext& c) {
  if (c.attr("align_corners").Bool() && c.attr("half_pixel_centers").Bool()) {
    return InvalidArgument("align_corners and half_pixel_centers cannot both be true");
  }
  return absl::OkStatus();
}

absl::Status ResizeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckAlignment(c));
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(c.input(0), "images"));
  return SetResizedOutput(c, c.input(0).dim(0), 1, "size");
}

absl::Status ResizeGradShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckAlignment(c));
  return SetOriginalOutput(c);
}

enum Direction { kForward, kBackward };

ResizedAxis AxisOf(const KernelSetup& s, int dimension, Direction direction = kForward) {
  ResizedAxis axis = {s.input(0).dim(dimension), s.output(0).dim(dimension),
                      s.attr("align_corners").Bool(), s.attr("half_pixel_centers").Bool()};
  if (direction == kBackward) std::swap(axis.original, axis.resized);
  return axis;
}

// The kernel of a separable filter, or of its transpose.
SeparableFilterKernel Filtering(KernelSetup& s, Filter (*make)(const ResizedAxis&),
                                Direction direction) {
  const auto along = [&](int dimension) {
    Filter filter = make(AxisOf(s, dimension, direction));
    if (direction == kBackward) filter = filter.Transposed(s.output(0).dim(dimension));
    return filter;
  };
  return {s, along(1), along(2)};
}

absl::StatusOr<Kernel> ResizeBicubic(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  return Filtering(s, CubicFilter, kForward);
}

// For a double image, `Product` is the type in which TensorFlow's op weights a pixel.
template <Filter (*kForFloats)(const ResizedAxis&), Filter (*kForDoubles)(const ResizedAxis&),
          typename Product>
absl::StatusOr<Kernel> ResizeGrad(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  if (s.output_type(0) != DT_DOUBLE) return Filtering(s, kForFloats, kBackward);
  const ResizedBatch layout(s);
  Filter rows = kForDoubles(AxisOf(s, 1, kBackward)).Transposed(layout.height);
  Filter columns = kForDoubles(AxisOf(s, 2, kBackward));
  const double row_terms =
      1.0 * rows.num_taps() / rows.size() * columns.num_taps() * layout.first.channels;
  s.set_flops(3 * row_terms * layout.rows);
  return [layout, rows = std::move(rows), columns = std::move(columns),
          row_terms](KernelContext& c) {
    c.ParallelFor(layout.rows, 20 + row_terms + layout.row_size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        SpreadRow<Product>(layout.Image(c, row / layout.height), rows[row % layout.height], columns,
                           layout.row_size, c.output<double>() + row * layout.row_size);
      }
    });
  };
}

absl::StatusOr<Kernel> ResizeArea(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  SeparableFilterKernel filtering = Filtering(s, AreaFilter, kForward);
  filtering.factor = 1 / (ScaleOf(AxisOf(s, 1)) * ScaleOf(AxisOf(s, 2)));
  return filtering;
}

absl::StatusOr<Kernel> ResizeBilinear(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  // Blending an infinity with itself would give NaN.
  if (s.input(0) == s.output(0)) return Filtering(s, NearestFilter, kForward);
  const ResizedBatch layout(s);
  CountedVector<Blend> columns = LinearBlends(AxisOf(s, 2));
  std::optional<simd::RowShuffle> shuffle = ShuffleFor(layout.first, columns);
  // Three blends of three operations each, of which one is often shared with another row.
  const double nanoseconds =
      20 + 6.0 * layout.row_size / simd::Core().elementwise_flops_per_nanosecond;
  return [layout, nanoseconds, rows = LinearBlends(AxisOf(s, 1)), columns = std::move(columns),
          shuffle = std::move(shuffle)](KernelContext& c) {
    c.ParallelFor(layout.rows, nanoseconds, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const auto part = absl::MakeConstSpan(rows).subspan(begin % layout.height, end - begin);
        BlendImage(layout.Image(c, begin / layout.height), part, columns, shuffle,
                   c.output<float>() + begin * layout.row_size, layout.row_size);
        begin += std::ssize(part);
      }
    });
  };
}

// kBytes is the size of a pixel, or 0 where only `bytes` tells.
template <size_t kBytes>
void PickPixels(const char* row, const Filter& columns, size_t bytes, char* output) {
  if constexpr (kBytes > 0) bytes = kBytes;
  const Filter::Tap* taps = columns[0].data();
  for (const int64_t x : Watched(columns.size(), 1.0 + bytes * kByteNanoseconds)) {
    std::memcpy(output + x * bytes, row + taps[x].index * bytes, bytes);
  }
}

// Whether a nearest filter takes each of `original` pixels equally often.
bool RepeatsEvenly(const Filter& filter, int64_t original) {
  if (filter.size() % original != 0) return false;
  for (const int64_t i : Watched(filter.size())) {
    if (filter[i][0].index != i / (filter.size() / original)) return false;
  }
  return true;
}

absl::StatusOr<Kernel> ResizeNearestNeighbor(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  const size_t bytes = s.input(0).dim(3) * DataTypeSize(s.input_type(0));
  // Grey and RGB pixels, of bytes and of floats.
  const auto pick = bytes == 1    ? PickPixels<1>
                    : bytes == 3  ? PickPixels<3>
                    : bytes == 4  ? PickPixels<4>
                    : bytes == 12 ? PickPixels<12>
                                  : PickPixels<0>;
  const auto filters = std::make_shared<const std::array<Filter, 2>>(
      std::array{NearestFilter(AxisOf(s, 1)), NearestFilter(AxisOf(s, 2))});
  const ResizedBatch layout(s);
  const size_t width = s.output(0).dim(2), row_bytes = width * bytes;
  const auto resize = [=](const KernelContext& c, simd::IndexRange lines) {
    const auto& [rows, columns] = *filters;
    const void* previous = nullptr;
    for (int64_t row = lines.begin; row < static_cast<int64_t>(lines.end); ++row) {
      const void* source =
          layout.Image(c, row / layout.height).Row(rows[row % layout.height][0].index);
      char* output = c.output<char>() + row * row_bytes;
      if (std::exchange(previous, source) == source) {
        WatchedCopy(output - row_bytes, row_bytes, output);
      } else {
        pick(static_cast<const char*>(source), columns, bytes, output);
      }
    }
  };
  if (s.WantsBands() && RepeatsEvenly(filters->front(), layout.first.height)) {
    const auto height = static_cast<size_t>(layout.first.height);
    s.OfferBands({resize, {height, height}, layout.height / height});
  }
  return [=, nanoseconds = 10 + 0.5 * width + 0.05 * row_bytes](KernelContext& c) {
    c.ParallelFor(layout.rows, nanoseconds,
                  [&](size_t begin, size_t end) { resize(c, {begin, end}); });
  };
}

// Adds each pixel of `row` to the pixel of `sums` that `columns` names for it. Integers wrap.
template <typename T>
void AddPixels(const void* row, const Filter& columns, int64_t channels, void* sums) {
  for (const int64_t x : Watched(columns.size(), 1.0 * channels)) {
    const T* from = static_cast<const T*>(row) + x * channels;
    T* to = static_cast<T*>(sums) + columns[x][0].index * channels;
    for (int64_t i = 0; i < channels; ++i) to[i] += from[i];
  }
}

absl::StatusOr<Kernel> ResizeNearestNeighborGrad(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  const DataType type = s.input_type(0);
  if (type == DT_FLOAT) return Filtering(s, NearestFilter, kBackward);
  const auto add = type == DT_DOUBLE  ? AddPixels<double>
                   : type == DT_INT32 ? AddPixels<uint32_t>
                                      : AddPixels<uint8_t>;
  const ResizedBatch layout(s);
  return [layout, add, row_bytes = layout.row_size * DataTypeSize(type),
          rows = NearestFilter(AxisOf(s, 1, kBackward)).Transposed(layout.height),
          columns = NearestFilter(AxisOf(s, 2, kBackward)),
          nanoseconds = 1.0 * s.input(0).num_elements() / layout.rows](KernelContext& c) {
    c.ParallelFor(layout.rows, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const ImageView image = layout.Image(c, row / layout.height);
        char* sums = c.output<char>() + row * row_bytes;
        WatchedFill(sums, row_bytes);
        for (const Filter::Tap tap : rows[row % layout.height]) {
          add(image.Row(tap.index), columns, image.channels, sums);
        }
      }
    });
  };
}

OpBuilder DefineResize(OpRegistry& registry, absl::string_view name, absl::string_view output) {
  OpBuilder op = registry.Define(name);
  op.Input("images: T").Parameter("size: int32").Output(output).Attr(kResizedTypes);
  op.Attr("align_corners: bool = false").Shape(ResizeShape);
  return op;
}

OpBuilder DefineResizeGrad(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("grads: float").Input("original_image: T").Output("output: T").Attr("T: {floattype}");
  op.Attr("align_corners: bool = false").Attr("half_pixel_centers: bool = false");
  op.ComputesInFloat().Shape(ResizeGradShape);
  return op;
}

}  // namespace

void RegisterResizingOps(OpRegistry& registry) {
  DefineResize(registry, "ResizeBilinear", "resized_images: float")
      .Doc("Resizes a batch of images by bilinear interpolation.")
      .Attr("half_pixel_centers: bool = false")
      .ComputesInFloat()
      .Kernel(ResizeBilinear);
  DefineResize(registry, "ResizeBicubic", "resized_images: float")
      .Doc("Resizes a batch of images by bicubic interpolation.")
      .Attr("half_pixel_centers: bool = false")
      .ComputesInFloat()
      .Kernel(ResizeBicubic);
  DefineResize(registry, "ResizeNearestNeighbor", "resized_images: T")
      .Doc("Resizes a batch of images by taking the nearest pixel.")
      .Attr("half_pixel_centers: bool = false")
      .Kernel(ResizeNearestNeighbor);
  DefineResize(registry, "ResizeArea", "resized_images: float")
      .Doc("Resizes a batch of images by averaging the area that each new pixel covers.")
      .ComputesInFloat()
      .Kernel(ResizeArea);

  DefineResizeGrad(registry, "ResizeBilinearGrad")
      .Doc("The gradient of ResizeBilinear with respect to its images.")
      .Kernel(ResizeGrad<LinearFilter, TwoTapFilter, float>);
  DefineResizeGrad(registry, "ResizeBicubicGrad")
      .Doc("The gradient of ResizeBicubic with respect to its images.")
      .Kernel(ResizeGrad<CubicFilter, CubicFilter, double>);
  registry.Define("ResizeNearestNeighborGrad")
      .Doc("The gradient of ResizeNearestNeighbor with respect to its images, of the given size.")
      .Input("grads: T")
      .Parameter("size: int32")
      .Output("output: T")
      .Attr("T: {uint8, int8, int32, floattype}")
      .Attr("align_corners: bool = false")
      .Attr("half_pixel_centers: bool = false")
      .ComputesInFloat()
      .Shape(ResizeShape)
      .Kernel(ResizeNearestNeighborGrad);
}

}  // namespace runnel::internal
