// Changing the contrast, the hue and the saturation of images.

#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resampling.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/image/color.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

absl::Status ContrastShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 3, "images"));
  constexpr const char* kNames[] = {"images", "contrast_factor", "min_value", "max_value"};
  for (int i = 1; i < c.num_inputs(); ++i)
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 0, kNames[i]));
  return UnchangedShape(c);
}

struct ContrastKernel {
  // Pixels of few channels are taken so many at a time, which is a whole number of vectors.
  static constexpr int64_t kRepeats = 32;
  static constexpr int64_t kFewChannels = 16;

  void operator()(KernelContext& c) const {
    const float* input = c.input<float>(0);
    if (type != DT_FLOAT) {
      c.ParallelFor(shape.num_elements(), 0.3, [&](int64_t begin, int64_t end) {
        SamplesToFloats(c.input(0), type, begin, end - begin, c.output<float>() + begin);
      });
      input = c.output<float>();
    }
    auto* const means =
        reinterpret_cast<float*>(c.scratch<char>() + AlignUp(averaging.scratch_bytes()));
    averaging.Run(c, input, means, c.scratch());
    const int64_t pixels = shape.dim(1), channels = shape.dim(2);
    const double nanoseconds = 2.0 * sizeof(float) * channels / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(shape.Count(0, 2), nanoseconds, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t image = begin / pixels, count = std::min(end, (image + 1) * pixels) - begin;
        Scale(c, input + begin * channels, count, means + image * channels,
              c.output<float>() + begin * channels);
        begin += count;
      }
    });
  }

  void Scale(const KernelContext& c, const float* input, int64_t pixels, const float* means,
             float* output) const {
    const int64_t channels = shape.dim(2);
    simd::Contrast contrast = {means, static_cast<size_t>(channels), *c.input<float>(1),
                               clamps ? *c.input<float>(2) : -INFINITY,
                               clamps ? *c.input<float>(3) : INFINITY};
    float repeated[kRepeats * kFewChannels];
    if (channels <= kFewChannels && pixels > kRepeats) {
      contrast.means = repeated;
      contrast.period *= kRepeats;
      for (size_t i = 0; i < contrast.period; i += channels)
        std::copy_n(means, channels, repeated + i);
    }
    simd::ScaleContrast(input, pixels * channels, contrast, output);
  }

  TensorShape shape;  // Images, pixels and channels.
  DataType type;
  bool clamps;
  Reduction averaging;
};

absl::StatusOr<Kernel> AdjustContrast(KernelSetup& s) {
  const TensorShape& images = s.input(0);
  const TensorShape shape = {images.Count(0, -3), images.Count(-3, -1), images.dim(-1)};
  ContrastKernel kernel = {shape, s.input_type(0), s.num_inputs() > 2,
                           Reduction(ReductionKind::kMean, DT_FLOAT, shape, {1})};
  s.ReserveScratch(AlignUp(kernel.averaging.scratch_bytes()) +
                   shape.dim(0) * shape.dim(2) * sizeof(float));
  if (kernel.type == DT_FLOAT) s.AllowInPlace(0);
  return kernel;
}

// An op that changes each RGB pixel by the scalar called `amount`.
OpBuilder DefinePixelChange(OpRegistry& registry, absl::string_view name, const char* amount,
                            decltype(&simd::ShiftHue) change) {
  OpBuilder op = registry.Define(name);
  op.Input("images: T").Input(Text(amount, ": float")).Output("output: T");
  op.Attr("T: {half, float} = DT_FLOAT").ComputesInFloat();
  op.ShapeClosure([amount](ShapeContext& c) -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 3, "images"));
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, amount));
    if (DimsAgree(c.input(0).dim(-1), 3)) return UnchangedShape(c);
    return InvalidArgument("images must have 3 channels, got ", c.input(0));
  });
  op.Kernel([change](KernelSetup& s) -> absl::StatusOr<Kernel> {
    s.AllowInPlace(0);
    return [change, pixels = s.input(0).Count(0, -1)](KernelContext& c) {
      const double nanoseconds = 40 / simd::Core().elementwise_flops_per_nanosecond;
      c.ParallelFor(pixels, nanoseconds, [&](int64_t begin, int64_t end) {
        change(c.input<float>(0) + 3 * begin, end - begin, *c.input<float>(1),
               c.output<float>() + 3 * begin);
      });
    };
  });
  return op;
}

}  // namespace

void RegisterColorAdjustmentOps(OpRegistry& registry) {
  registry.Define("AdjustContrastv2")
      .Doc("Multiplies each sample's distance from the mean of its channel in its image.")
      .Input("images: T")
      .Input("contrast_factor: float")
      .Output("output: T")
      .Attr("T: {half, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(ContrastShape)
      .Kernel(AdjustContrast);
  registry.Define("AdjustContrast")
      .Doc("Is AdjustContrastv2 for more types, with limits for the result.")
      .Input("images: T")
      .Input("contrast_factor: float")
      .Input("min_value: float")
      .Input("max_value: float")
      .Output("output: float")
      .Attr("T: {uint8, int8, int16, int32, int64, float, double}")
      .Shape(ContrastShape)
      .Kernel(AdjustContrast);
  DefinePixelChange(registry, "AdjustHue", "delta", simd::ShiftHue)
      .Doc("Adds to the hue of RGB images, where 1 is a whole turn.");
  DefinePixelChange(registry, "AdjustSaturation", "scale", simd::ScaleSaturation)
      .Doc("Multiplies the saturation of RGB images, keeping it within 0 and 1.");
}

}  // namespace runnel::internal
