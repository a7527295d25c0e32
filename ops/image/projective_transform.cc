// ImageProjectiveTransform: rotating, shearing, moving and tilting images.

#include <algorithm>
#include <cstring>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/simd/elementwise/cast.h"
#include "runnel/simd/image/warp.h"

namespace runnel::internal {
namespace {

using simd::FilledImage;
using simd::SampleLoop;
using simd::WarpedAxis;

enum InputIndex { kImages, kTransforms, kOutputShape, kFillValue };

absl::StatusOr<simd::WarpFill> FillOf(const AttrMap& attrs) {
  const std::string& mode = attrs["fill_mode"].String();
  if (mode == "CONSTANT") return simd::WarpFill::kConstant;
  if (mode == "REFLECT") return simd::WarpFill::kReflect;
  if (mode == "WRAP") return simd::WarpFill::kWrap;
  if (mode == "NEAREST") return simd::WarpFill::kNearest;
  return InvalidArgument("fill_mode must be CONSTANT, REFLECT, WRAP or NEAREST, got \"", mode,
                         "\"");
}

absl::Status TransformShape(ShapeContext& c) {
  const std::string& interpolation = c.attr("interpolation").String();
  if (interpolation != "NEAREST" && interpolation != "BILINEAR") {
    return InvalidArgument("interpolation must be NEAREST or BILINEAR, got \"", interpolation,
                           "\"");
  }
  RUNNEL_RETURN_IF_ERROR(FillOf(c.attrs()).status());
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kImages), 4, "images"));
  const int64_t batch = c.input(kImages).dim(0);
  const PartialShape& transforms = c.input(kTransforms);
  if (!transforms.IsCompatibleWith({batch, 8}) && !transforms.IsCompatibleWith({1, 8})) {
    return InvalidArgument("transforms must have 8 numbers for all of the images ",
                           c.input(kImages), " or for each, got shape ", transforms);
  }
  if (c.num_inputs() > kFillValue)
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kFillValue), 0, "fill_value"));
  return SetResizedOutput(c, batch, kOutputShape, "output_shape");
}

// kBytes is the size of a pixel, or 0 where only the image tells.
template <int64_t kBytes>
void Pick(FilledImage image, const WarpedAxis& rows, const WarpedAxis& columns, int64_t count,
          void* output) {
  if constexpr (kBytes > 0) image.pixel_bytes = kBytes;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(output) + i * image.pixel_bytes,
                image.At(rows.pixel[i], columns.pixel[i]), image.pixel_bytes);
  }
}

SampleLoop LoopFor(DataType type, int64_t channels, bool nearest) {
  if (nearest) {
    const int64_t bytes = channels * ElementBytes(type);
    return bytes == 1    ? Pick<1>
           : bytes == 3  ? Pick<3>
           : bytes == 4  ? Pick<4>
           : bytes == 12 ? Pick<12>
                         : Pick<0>;
  }
  return simd::InterpolationLoop(RealLaneOf(type), channels);
}

struct TransformKernel {
  void operator()(KernelContext& c) const {
    const float value = has_fill_value ? *c.input<float>(kFillValue) : 0;
    const int64_t bytes = ElementBytes(layout.first.type);
    char* const fill = c.scratch<char>();
    FromFloats(&value, 1, fill);
    for (const int64_t i : Watched(1, layout.first.channels, kStepNanoseconds))
      std::memcpy(fill + i * bytes, fill, bytes);
    c.ParallelFor(layout.rows, 30 + 2.0 * width + layout.row_size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) Row(c, row, fill);
    });
  }

  void FromFloats(const void* floats, int64_t count, void* samples) const {
    if (from_floats != nullptr) return from_floats(&floats, samples, count);
    std::memcpy(samples, floats, count * sizeof(float));
  }

  void Row(const KernelContext& c, int64_t row, const char* fill) const {
    const int64_t index = row / layout.height;
    const ImageView view = layout.Image(c, index);
    const FilledImage image = {static_cast<const char*>(view.pixels),
                               fill,
                               static_cast<uint32_t>(view.height),
                               static_cast<uint32_t>(view.width),
                               view.channels,
                               view.channels * ElementBytes(view.type)};
    const simd::Warp warp = {c.input<float>(kTransforms) + (shares_transform ? 0 : 8 * index),
                             static_cast<float>(view.height), static_cast<float>(view.width), mode,
                             nearest};
    constexpr int64_t kSamplesAtOnce = 1 << 14;
    const int64_t piece = std::clamp<int64_t>(kSamplesAtOnce / view.channels, 1, WarpedAxis::kSize);
    const bool converts = !nearest && from_floats != nullptr;
    void* const floats = converts ? ThreadScratch(piece * view.channels * sizeof(float)) : nullptr;
    WarpedAxis rows, columns;
    for (int64_t x = 0; x < width; x += piece) {
      const int64_t count = std::min(piece, width - x);
      simd::WarpPixels(warp, static_cast<int32_t>(row % layout.height), static_cast<int32_t>(x),
                       count, rows, columns);
      char* const output = c.output<char>() + (row * width + x) * image.pixel_bytes;
      sample(image, rows, columns, count, converts ? floats : output);
      if (converts) FromFloats(floats, count * view.channels, output);
      NoteWork(static_cast<double>(count * (2 + view.channels)));
    }
  }

  ResizedBatch layout;
  int64_t width;
  simd::WarpFill mode;
  bool nearest;
  bool shares_transform;
  bool has_fill_value;
  SampleLoop sample;
  simd::Loop from_floats;  // Null for an image of floats.
};

absl::StatusOr<Kernel> Transform(KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  RUNNEL_ASSIGN_OR_RETURN(const simd::WarpFill mode, FillOf(s.attrs()));
  const DataType type = s.input_type(kImages);
  const int64_t channels = s.output(0).dim(3);
  const bool nearest = s.attr("interpolation").String() == "NEAREST";
  s.ReserveScratch(channels * ElementBytes(type));
  s.set_flops(20.0 * s.output(0).num_elements());
  return TransformKernel{
      ResizedBatch(s),
      s.output(0).dim(2),
      mode,
      nearest,
      s.input(kTransforms).dim(0) == 1,
      s.num_inputs() > kFillValue,
      LoopFor(type, channels, nearest),
      type == DT_FLOAT ? nullptr : simd::FindCast(simd::Lane::kFloat, RealLaneOf(type))};
}

OpBuilder DefineTransform(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("images: dtype").Input("transforms: float").Parameter("output_shape: int32");
  op.Output("transformed_images: dtype").Attr("dtype: {uint8, int32, int64, floattype}");
  op.Attr("interpolation: string").Attr("fill_mode: string = 'CONSTANT'");
  op.ComputesInFloat().Shape(TransformShape).Kernel(Transform);
  return op;
}

}  // namespace

void RegisterProjectiveTransformOps(OpRegistry& registry) {
  DefineTransform(registry, "ImageProjectiveTransformV2")
      .Doc("Takes each pixel from the place in an image that a projective transform gives for it.");
  DefineTransform(registry, "ImageProjectiveTransformV3")
      .Doc("Is ImageProjectiveTransformV2 with a value for what lies outside the image.")
      .Input("fill_value: float");
}

}  // namespace runnel::internal
