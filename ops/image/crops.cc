// CropAndResize, and its gradients for the images and for the boxes.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

// The number of boxes in input `input`, whose images the next input names.
absl::StatusOr<int64_t> CountBoxes(const ShapeContext& c, int input) {
  const PartialShape& boxes = c.input(input);
  const PartialShape& indices = c.input(input + 1);
  if (!boxes.IsCompatibleWith({kUnknownDim, 4}) || !indices.IsCompatibleWith({boxes.dim(0)})) {
    return InvalidArgument("boxes and box_ind must have shapes [n,4] and [n], got ", boxes, " and ",
                           indices);
  }
  return MergeDims(boxes.dim(0), indices.dim(0));
}

absl::Status CropAndResizeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(c.input(0), "image"));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t count, CountBoxes(c, 1));
  return SetResizedOutput(c, count, 3, "crop_size");
}

absl::Status CheckCropGradients(const PartialShape& grads, int64_t count,
                                const PartialShape& image) {
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(grads, "grads"));
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(image, "image"));
  if (DimsAgree(grads.dim(0), count) && DimsAgree(grads.dim(3), image.dim(3)))
    return absl::OkStatus();
  return InvalidArgument("grads must have a crop for each of ", count,
                         " boxes and the channels of ", image, ", got ", grads);
}

absl::Status ImageGradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t count, CountBoxes(c, 1));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape image, c.input_as_shape(3, "image_size"));
  RUNNEL_ASSIGN_OR_RETURN(image, WithRank(image, 4, "image"));
  RUNNEL_RETURN_IF_ERROR(CheckCropGradients(c.input(0), count, image));
  c.set_output(0, std::move(image));
  return absl::OkStatus();
}

absl::Status BoxGradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t count, CountBoxes(c, 2));
  RUNNEL_RETURN_IF_ERROR(CheckCropGradients(c.input(0), count, c.input(1)));
  c.set_output(0, {count, 4});
  return absl::OkStatus();
}

absl::Status CheckBoxes(const float* boxes, const int32_t* indices, int64_t count, int64_t batch) {
  for (const int64_t i : Watched(count)) {
    if (indices[i] < 0 || indices[i] >= batch) {
      return InvalidArgument("box_ind[", i, "] is ", indices[i], ", outside [0, ", batch, ")");
    }
    for (const float edge : absl::MakeConstSpan(boxes + 4 * i, 4)) {
      if (!std::isfinite(edge)) return InvalidArgument("box ", i, " must be finite, got ", edge);
    }
  }
  return absl::OkStatus();
}

// The samples of a box along one axis that fall inside the image. They are consecutive.
struct CropAxis {
  // The box runs from `from` to `to`, where 0 and 1 are the image's first and last pixels.
  void Place(float from, float to, int64_t size, int64_t samples, bool nearest) {
    const auto last = static_cast<float>(size - 1);
    const float step = samples > 1 ? (to - from) * last / static_cast<float>(samples - 1) : 0;
    const auto middle = static_cast<float>(0.5 * (from + to) * last);
    first = 0;
    blends.clear();
    for (const int64_t i : Watched(samples)) {
      // The rounding is TensorFlow's. It decides whether a box that ends at 1 keeps its last
      // sample.
      const float position =
          samples > 1 ? std::fma(from, last, static_cast<float>(i) * step) : middle;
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
    RUNNEL_RETURN_IF_ERROR(CheckBoxes(boxes, indices, count, batch));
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

  ResizedBatch layout;
  int64_t batch;
  int64_t width;
  bool nearest;
  float outside;
};

absl::StatusOr<Kernel> CropAndResize(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  s.set_flops(9.0 * s.output(0).num_elements());
  return CropAndResizeKernel{ResizedBatch(s), s.input(0).dim(0), s.output(0).dim(2),
                             s.attr("method").String() == "nearest",
                             s.attr("extrapolation_value").Float()};
}

// The samples of one box, and the way from each to its pixel of the crop.
struct CropSamples {
  void Place(const float* box, const TensorShape& images, const TensorShape& crops, bool nearest) {
    rows.Place(box[0], box[2], images.dim(1), crops.dim(1), nearest);
    columns.Place(box[1], box[3], images.dim(2), crops.dim(2), nearest);
    crop_width = crops.dim(2);
  }
  // The crop's pixel for the first column of rows.blends[y].
  int64_t RowStart(int64_t y) const { return (rows.first + y) * crop_width + columns.first; }

  CropAxis rows;
  CropAxis columns;
  int64_t crop_width = 0;
};

template <typename T>
void AddWeighted(const float* values, float weight, int64_t count, T* sums) {
  if constexpr (std::is_same_v<T, float>) {
    constexpr int64_t kFewestForVectors = 8;
    const simd::WeightedRow row = {values, weight};
    if (count >= kFewestForVectors) return simd::AddRows({&row, 1}, false, count, sums);
  }
  for (int64_t i = 0; i < count; ++i) sums[i] += values[i] * weight;
}

// Adds `count` of a crop's channels to those of the image. Both pointers are at the first of them.
template <typename T>
void SpreadCrop(const CropSamples& samples, const float* crop, const TensorShape& images,
                int64_t count, bool nearest, void* image) {
  const int64_t width = images.dim(2), channels = images.dim(3);
  for (int64_t y = 0; y < std::ssize(samples.rows.blends); ++y) {
    const Blend row = samples.rows.blends[y];
    for (const int64_t x : Watched(std::ssize(samples.columns.blends), 20)) {
      const Blend column = samples.columns.blends[x];
      const float* const values = crop + (samples.RowStart(y) + x) * channels;
      const auto add = [&](int64_t at_y, int64_t at_x, float weight) {
        AddWeighted(values, weight, count,
                    static_cast<T*>(image) + (at_y * width + at_x) * channels);
      };
      add(row.low, column.low, (1 - row.fraction) * (1 - column.fraction));
      if (nearest) continue;
      add(row.low, column.high, (1 - row.fraction) * column.fraction);
      add(row.high, column.low, row.fraction * (1 - column.fraction));
      add(row.high, column.high, row.fraction * column.fraction);
    }
  }
}

absl::StatusOr<Kernel> ImageGradient(KernelSetup& s) {
  // Boxes overlap, so threads share the images and their channels instead.
  static constexpr int64_t kChannelsAtOnce = 128;
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  s.set_flops(8.0 * s.input(0).num_elements());
  return
      [crops = s.input(0), images = s.output(0), nearest = s.attr("method").String() == "nearest",
       spread = s.output_type(0) == DT_FLOAT ? SpreadCrop<float> : SpreadCrop<double>,
       bytes = ElementBytes(s.output_type(0))](KernelContext& c) -> absl::Status {
        const float* const boxes = c.input<float>(1);
        const int32_t* const indices = c.input<int32_t>(2);
        RUNNEL_RETURN_IF_ERROR(CheckBoxes(boxes, indices, crops.dim(0), images.dim(0)));
        WatchedFill(c.output<char>(), images.num_elements() * bytes);
        const int64_t parts = (images.dim(3) + kChannelsAtOnce - 1) / kChannelsAtOnce;
        const int64_t units = images.dim(0) * parts;
        c.ParallelFor(units, 2.0 * crops.num_elements() / units, [&](int64_t begin, int64_t end) {
          CropSamples samples;
          for (const int64_t i : Watched(crops.dim(0))) {
            const int64_t first_unit = indices[i] * parts;
            const int64_t stop = std::min(end, first_unit + parts);
            int64_t unit = std::max(begin, first_unit);
            if (unit < stop) samples.Place(boxes + 4 * i, images, crops, nearest);
            for (; unit < stop; ++unit) {
              const int64_t channel = (unit - first_unit) * kChannelsAtOnce;
              spread(samples, c.input<float>(0) + i * crops.Count(1) + channel, images,
                     std::min(kChannelsAtOnce, images.dim(3) - channel), nearest,
                     c.output<char>() + (indices[i] * images.Count(1) + channel) * bytes);
            }
          }
        });
        return absl::OkStatus();
      };
}

struct Slopes {
  float down = 0;
  float across = 0;
};

// The slopes of the image at one sample, summed over the channels with the weights `grads`.
template <typename T>
Slopes SlopesAt(const ImageView& image, Blend row, Blend column, const float* grads) {
  const auto* const top = static_cast<const T*>(image.Row(row.low));
  const auto* const bottom = static_cast<const T*>(image.Row(row.high));
  const int64_t left = column.low * image.channels, right = column.high * image.channels;
  Slopes sums;
  for (int64_t i = 0; i < image.channels; ++i) {
    const auto a = static_cast<float>(top[left + i]), b = static_cast<float>(top[right + i]);
    const auto c = static_cast<float>(bottom[left + i]), d = static_cast<float>(bottom[right + i]);
    sums.down += ((1 - column.fraction) * (c - a) + column.fraction * (d - b)) * grads[i];
    sums.across += ((1 - row.fraction) * (b - a) + row.fraction * (d - c)) * grads[i];
  }
  return sums;
}

// A sample moves with both edges of its box, and more with the nearer. Those are sums[0] and
// sums[2].
void AddToEdges(float slope, int64_t sample, int64_t samples, int64_t size, double* sums) {
  const double share =
      samples > 1 ? static_cast<double>(sample) / static_cast<double>(samples - 1) : 0.5;
  const auto last = static_cast<double>(size - 1);
  sums[0] += slope * (1 - share) * last;
  sums[2] += slope * share * last;
}

absl::StatusOr<Kernel> BoxGradient(KernelSetup& s) {
  for (const int input : {0, 1}) RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s.input(input)));
  s.set_flops(14.0 * s.input(0).num_elements());
  const auto slopes_at =
      ForType(PixelTypes(), s.input_type(1), []<typename T>() { return &SlopesAt<T>; });
  return [crops = s.input(0), images = s.input(1), type = s.input_type(1),
          slopes_at](KernelContext& c) -> absl::Status {
    const float* const boxes = c.input<float>(2);
    const int32_t* const indices = c.input<int32_t>(3);
    RUNNEL_RETURN_IF_ERROR(CheckBoxes(boxes, indices, crops.dim(0), images.dim(0)));
    const ImageView first = {c.input(1), type, images.dim(1), images.dim(2), images.dim(3)};
    c.ParallelFor(crops.dim(0), 100 + 2.0 * crops.Count(1), [&](int64_t begin, int64_t end) {
      CropSamples samples;
      for (int64_t i = begin; i < end; ++i) {
        if (first.channels > 0) samples.Place(boxes + 4 * i, images, crops, /*nearest=*/false);
        const ImageView image = first.Next(indices[i]);
        const float* const crop = c.input<float>(0) + i * crops.Count(1);
        double sums[4] = {};
        for (int64_t y = 0; y < std::ssize(samples.rows.blends); ++y) {
          for (const int64_t x :
               Watched(std::ssize(samples.columns.blends), 2.0 * image.channels)) {
            const Slopes slopes =
                slopes_at(image, samples.rows.blends[y], samples.columns.blends[x],
                          crop + (samples.RowStart(y) + x) * image.channels);
            AddToEdges(slopes.down, samples.rows.first + y, crops.dim(1), image.height, sums);
            AddToEdges(slopes.across, samples.columns.first + x, crops.dim(2), image.width,
                       sums + 1);
          }
        }
        std::ranges::copy(sums, c.output<float>() + 4 * i);
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterCropOps(OpRegistry& registry) {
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
  registry.Define("CropAndResizeGradImage")
      .Doc("The gradient of CropAndResize with respect to its images, of the given shape.")
      .Input("grads: float")
      .Input("boxes: float")
      .Input("box_ind: int32")
      .Parameter("image_size: int32")
      .Output("output: T")
      .Attr("T: {float, half, double}")
      .Attr("method: {'bilinear', 'nearest'} = 'bilinear'")
      .ComputesInFloat()
      .Shape(ImageGradientShape)
      .Kernel(ImageGradient);
  registry.Define("CropAndResizeGradBoxes")
      .Doc("The gradient of a bilinear CropAndResize with respect to its boxes.")
      .Input("grads: float")
      .Input("image: T")
      .Input("boxes: float")
      .Input("box_ind: int32")
      .Output("output: float")
      .Attr("T: {uint8, uint16, int8, int16, int32, int64, half, float, double}")
      .Attr("method: {'bilinear'} = 'bilinear'")
      .ComputesInFloat()
      .Shape(BoxGradientShape)
      .Kernel(BoxGradient);
}

}  // namespace runnel::internal
