// Resizing batches of images, its gradients, and CropAndResize.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resampling.h"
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

absl::Status CheckImages(const PartialShape& shape, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(shape, 4, name));
  if (shape.dim(1) == 0 || shape.dim(2) == 0) {
    return InvalidArgument(name, " must have a height and a width of at least 1, got ", shape);
  }
  return absl::OkStatus();
}

// Sets the output to `batch` images with the channels of input 0, and the size that `input` holds.
absl::Status SetResizedOutput(ShapeContext& c, int64_t batch, int input, absl::string_view name) {
  if (!c.input(input).IsCompatibleWith({2})) {
    return InvalidArgument(name, " must hold a height and a width, but has shape ", c.input(input));
  }
  Dims size = c.input_partial_ints(input).value_or(Dims{kUnknownValue, kUnknownValue});
  for (int64_t& side : size) {
    if (side == kUnknownValue) {
      side = kUnknownDim;
    } else if (side <= 0) {
      return InvalidArgument(name, " must be positive, got ", side);
    }
  }
  c.set_output(0, {batch, size[0], size[1], c.input(0).dim(3)});
  return absl::OkStatus();
}

absl::Status ResizeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckAlignment(c));
  RUNNEL_RETURN_IF_ERROR(CheckImages(c.input(0), "images"));
  return SetResizedOutput(c, c.input(0).dim(0), 1, "size");
}

absl::Status ResizeGradShape(ShapeContext& c) {
  const PartialShape& grads = c.input(0);
  const PartialShape& original = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckAlignment(c));
  RUNNEL_RETURN_IF_ERROR(CheckImages(grads, "grads"));
  RUNNEL_RETURN_IF_ERROR(CheckImages(original, "original_image"));
  if (!DimsAgree(grads.dim(0), original.dim(0)) || !DimsAgree(grads.dim(3), original.dim(3))) {
    return InvalidArgument("grads and original_image must agree in batch and channels, got ", grads,
                           " and ", original);
  }
  c.set_output(0, {MergeDims(grads.dim(0), original.dim(0)), original.dim(1), original.dim(2),
                   MergeDims(grads.dim(3), original.dim(3))});
  return absl::OkStatus();
}

absl::Status CheckSides(const KernelSetup& s) {
  for (const TensorShape* shape : {&s.input(0), &s.output(0)}) {
    if (std::max(shape->dim(1), shape->dim(2)) <= kMaxResizedSide) continue;
    return InvalidArgument("an image to resize may be at most ", kMaxResizedSide,
                           " pixels high and wide, got ", *shape);
  }
  return absl::OkStatus();
}

enum Direction { kForward, kBackward };

ResizedAxis AxisOf(const KernelSetup& s, int dimension, Direction direction = kForward) {
  ResizedAxis axis = {s.input(0).dim(dimension), s.output(0).dim(dimension),
                      s.attr("align_corners").Bool(), s.attr("half_pixel_centers").Bool()};
  if (direction == kBackward) std::swap(axis.original, axis.resized);
  return axis;
}

// What every kernel here knows: the layout of input 0, and the rows of the output.
struct Layout {
  explicit Layout(const KernelSetup& s)
      : first{nullptr, s.input_type(0), s.input(0).dim(1), s.input(0).dim(2), s.input(0).dim(3)},
        height(s.output(0).dim(1)),
        rows(s.output(0).Count(0, 2)),
        row_size(s.output(0).Count(2)) {}

  ImageView Image(const KernelContext& c, int64_t index) const {
    ImageView image = first;
    image.pixels = c.input(0);
    return image.Next(index);
  }

  ImageView first;
  int64_t height;
  int64_t rows;  // Of the whole batch.
  int64_t row_size;
};

// The kernel of a separable filter, or of its transpose.
struct Filtering {
  Filtering(KernelSetup& s, Filter (*make)(const ResizedAxis&), Direction direction)
      : layout(s), rows(make(AxisOf(s, 1, direction))), columns(make(AxisOf(s, 2, direction))) {
    if (direction == kBackward) {
      rows = rows.Transposed(s.output(0).dim(1));
      columns = columns.Transposed(s.output(0).dim(2));
    }
    shuffle = ShuffleFor(layout.first, columns);
    const double row_taps = static_cast<double>(rows.num_taps()) / rows.size();
    row_flops = 2 * (row_taps * layout.first.width + columns.num_taps()) * layout.first.channels;
    s.set_flops(row_flops * layout.rows);
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(layout.rows, 20 + row_flops / simd::Core().elementwise_flops_per_nanosecond,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) {
                      const int64_t start = row * layout.row_size;
                      FilterRow(layout.Image(c, row / layout.height), rows[row % layout.height],
                                columns, shuffle, factor, c.output<float>() + start);
                    }
                  });
  }

  Layout layout;
  Filter rows;
  Filter columns;
  std::optional<simd::RowShuffle> shuffle;
  float factor = 1;
  double row_flops;
};

absl::StatusOr<Kernel> ResizeBicubic(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  return Filtering(s, CubicFilter, kForward);
}

// For a double image, `Product` is the type in which TensorFlow's op weights a pixel.
template <Filter (*kForFloats)(const ResizedAxis&), Filter (*kForDoubles)(const ResizedAxis&),
          typename Product>
absl::StatusOr<Kernel> ResizeGrad(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  if (s.output_type(0) != DT_DOUBLE) return Filtering(s, kForFloats, kBackward);
  const Layout layout(s);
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
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  Filtering filtering(s, AreaFilter, kForward);
  filtering.factor = 1 / (ScaleOf(AxisOf(s, 1)) * ScaleOf(AxisOf(s, 2)));
  return filtering;
}

absl::StatusOr<Kernel> ResizeBilinear(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  // Blending an infinity with itself would give NaN.
  if (s.input(0) == s.output(0)) return Filtering(s, NearestFilter, kForward);
  const Layout layout(s);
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
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  const size_t bytes = s.input(0).dim(3) * DataTypeSize(s.input_type(0));
  // Grey and RGB pixels, of bytes and of floats.
  const auto pick = bytes == 1    ? PickPixels<1>
                    : bytes == 3  ? PickPixels<3>
                    : bytes == 4  ? PickPixels<4>
                    : bytes == 12 ? PickPixels<12>
                                  : PickPixels<0>;
  const auto filters = std::make_shared<const std::array<Filter, 2>>(
      std::array{NearestFilter(AxisOf(s, 1)), NearestFilter(AxisOf(s, 2))});
  const Layout layout(s);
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
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  const DataType type = s.input_type(0);
  if (type == DT_FLOAT) return Filtering(s, NearestFilter, kBackward);
  const auto add = type == DT_DOUBLE  ? AddPixels<double>
                   : type == DT_INT32 ? AddPixels<uint32_t>
                                      : AddPixels<uint8_t>;
  const Layout layout(s);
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

absl::Status CropAndResizeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckImages(c.input(0), "image"));
  const PartialShape& boxes = c.input(1);
  const PartialShape& indices = c.input(2);
  if (!boxes.IsCompatibleWith({kUnknownDim, 4}) || !indices.IsCompatibleWith({boxes.dim(0)})) {
    return InvalidArgument("boxes and box_ind must have shapes [n,4] and [n], got ", boxes, " and ",
                           indices);
  }
  return SetResizedOutput(c, MergeDims(boxes.dim(0), indices.dim(0)), 3, "crop_size");
}

// The samples of a box along one axis that fall inside the image. They are consecutive.
struct CropAxis {
  // The box runs from `from` to `to`, where 0 and 1 are the image's first and last pixels.
  void Place(float from, float to, int64_t size, int64_t samples, bool nearest) {
    const auto last = static_cast<float>(size - 1);
    const float step = samples > 1 ? (to - from) * last / static_cast<float>(samples - 1) : 0;
    const float start = samples > 1 ? from * last : static_cast<float>(0.5 * (from + to) * last);
    first = 0;
    blends.clear();
    for (const int64_t i : Watched(samples)) {
      const float position = start + static_cast<float>(i) * step;
      if (!(position >= 0 && position <= last)) continue;
      if (blends.empty()) first = i;
      blends.push_back(BlendAt(nearest ? std::round(position) : position, size));
    }
  }

  int64_t first = 0;
  CountedVector<Blend> blends;
};

struct CropAndResizeKernel {
  absl::Status operator()(KernelContext& c) const {
    const int64_t count = layout.rows / layout.height;
    const float* boxes = c.input<float>(1);
    const int32_t* indices = c.input<int32_t>(2);
    for (const int64_t i : Watched(count)) {
      if (indices[i] < 0 || indices[i] >= batch) {
        return InvalidArgument("box_ind[", i, "] is ", indices[i], ", outside [0, ", batch, ")");
      }
      for (const float edge : absl::MakeConstSpan(boxes + 4 * i, 4)) {
        if (!std::isfinite(edge)) return InvalidArgument("box ", i, " must be finite, got ", edge);
      }
    }
    const int64_t crop_size = layout.height * layout.row_size;
    const double nanoseconds =
        200 + 9.0 * crop_size / simd::Core().elementwise_flops_per_nanosecond;
    c.ParallelFor(count, nanoseconds, [&](int64_t begin, int64_t end) {
      CropAxis rows;
      CropAxis columns;
      for (int64_t i = begin; i < end; ++i) {
        const ImageView image = layout.Image(c, indices[i]);
        const float* box = boxes + 4 * i;
        rows.Place(box[0], box[2], image.height, layout.height, nearest);
        columns.Place(box[1], box[3], image.width, width, nearest);
        Crop(image, rows, columns, c.output<float>() + i * crop_size);
      }
    });
    return absl::OkStatus();
  }

  void Crop(const ImageView& image, const CropAxis& rows, const CropAxis& columns,
            float* crop) const {
    if (std::ssize(rows.blends) < layout.height || std::ssize(columns.blends) < width) {
      WatchedFill(crop, layout.height * layout.row_size, outside);
    }
    crop += rows.first * layout.row_size + columns.first * image.channels;
    if (nearest) return PickImage(image, rows.blends, columns.blends, crop, layout.row_size);
    BlendImage(image, rows.blends, columns.blends, std::nullopt, crop, layout.row_size);
  }

  Layout layout;
  int64_t batch;
  int64_t width;
  bool nearest;
  float outside;
};

absl::StatusOr<Kernel> CropAndResize(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckSides(s));
  s.set_flops(9.0 * s.output(0).num_elements());
  return CropAndResizeKernel{Layout(s), s.input(0).dim(0), s.output(0).dim(2),
                             s.attr("method").String() == "nearest",
                             s.attr("extrapolation_value").Float()};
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

  registry.Define("CropAndResize")
      .Doc("Cuts boxes out of a batch of images, and resizes them all to one size.")
      .Input("image: T")
      .Input("boxes: float")
      .Input("box_ind: int32")
      .Parameter("crop_size: int32")
      .Output("crops: float")
      .Attr(kResizedTypes)
      .Attr("method: {'bilinear', 'nearest'} = 'bilinear'")
      .Attr("extrapolation_value: float = 0")
      .ComputesInFloat()
      .Shape(CropAndResizeShape)
      .Kernel(CropAndResize);
}

}  // namespace runnel::internal
