// ScaleAndTranslate: resampling with a choice of kernels, which may widen to antialias.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/match.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"

namespace runnel::internal {
namespace {

enum InputIndex { kScale = 2, kTranslation = 3 };

// Each of these gives the weight of a pixel at a distance of `x`.

float Lanczos(float x, float radius) {
  constexpr float kPi = std::numbers::pi_v<float>;
  if (x > radius) return 0;
  if (x <= 1e-3) return 1;
  return radius * std::sin(kPi * x) * std::sin(kPi * x / radius) / (kPi * kPi * x * x);
}

// Its standard deviation is half a pixel.
float Gaussian(float x, float radius) { return x >= radius ? 0 : std::exp(-2 * x * x); }

float Box(float x, float) { return x < 0.5f ? 1 : x == 0.5f ? 0.5f : 0; }

float Triangle(float x, float) { return std::max(1 - x, 0.f); }

// The cubics of Mitchell and Netravali (1988), with their parameters B and C.
float Cubic(double b, double c, double x) {
  if (x >= 2) return 0;
  const double sixfold =
      x < 1 ? ((12 - 9 * b - 6 * c) * x + 12 * b + 6 * c - 18) * x * x + 6 - 2 * b
            : (((-b - 6 * c) * x + 6 * b + 30 * c) * x - 12 * b - 48 * c) * x + 8 * b + 24 * c;
  return static_cast<float>(sixfold / 6);
}

struct SamplingKernel {
  const char* name;
  float radius;
  float (*weight)(float x, float radius);
};

constexpr SamplingKernel kKernels[] = {
    {"lanczos1", 1, Lanczos},
    {"lanczos3", 3, Lanczos},
    {"lanczos5", 5, Lanczos},
    {"gaussian", 1.5, Gaussian},
    {"box", 1, Box},
    {"triangle", 1, Triangle},
    {"keyscubic", 2, [](float x, float) { return Cubic(0, 0.5, x); }},
    {"mitchellcubic", 2, [](float x, float) { return Cubic(1.0 / 3, 1.0 / 3, x); }}};

absl::StatusOr<SamplingKernel> KernelOf(const AttrMap& attrs) {
  const std::string& name = attrs["kernel_type"].String();
  for (const SamplingKernel& kernel : kKernels) {
    if (absl::EqualsIgnoreCase(name, kernel.name)) return kernel;
  }
  return InvalidArgument(
      "kernel_type must be lanczos1, lanczos3, lanczos5, gaussian, box, triangle, keyscubic or "
      "mitchellcubic, got \"",
      name, "\"");
}

absl::Status CheckMapping(ShapeContext& c) {
  if (!c.input(kScale).IsCompatibleWith({2}) || !c.input(kTranslation).IsCompatibleWith({2})) {
    return InvalidArgument("scale and translation must have shape [2], got ", c.input(kScale),
                           " and ", c.input(kTranslation));
  }
  if (const Tensor* scales = c.input_value(kScale)) {
    for (const float scale : scales->flat<float>()) {
      if (!(scale > 0)) return InvalidArgument("scale must be positive, got ", scale);
    }
  }
  return KernelOf(c.attrs()).status();
}

absl::Status ForwardShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckMapping(c));
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(c.input(0), "images"));
  return SetResizedOutput(c, c.input(0).dim(0), 1, "size");
}

absl::Status BackwardShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckMapping(c));
  return SetOriginalOutput(c);
}

// `filter`, whose taps rise, with zeros added so that each pixel has `span` neighbouring taps, as
// far as an axis of `size` has them. TensorFlow's have that form, which shows beside an infinity.
Filter EvenlyWide(const Filter& filter, int64_t span, int64_t size) {
  Filter result;
  for (const int64_t i : Watched(filter.size())) {
    absl::Span<const Filter::Tap> taps = filter[i];
    const int64_t first = taps.empty() ? 0 : taps.front().index;
    for (int64_t at = first; at < std::min(first + span, size); ++at) {
      const bool is_given = !taps.empty() && taps.front().index == at;
      result.AddTap(at, is_given ? taps.front().weight : 0);
      taps.remove_prefix(is_given);
    }
    result.EndPixel();
  }
  return result;
}

// The filter along `dimension`, or for the gradient its transpose.
absl::StatusOr<Filter> FilterAlong(const KernelSetup& s, int dimension, bool is_gradient) {
  RUNNEL_ASSIGN_OR_RETURN(const SamplingKernel kernel, KernelOf(s.attrs()));
  int64_t original = s.input(0).dim(dimension), resized = s.output(0).dim(dimension);
  if (is_gradient) std::swap(original, resized);
  const float step = 1 / s.constant(kScale)->flat<float>()(dimension - 1);
  const float origin = -step * s.constant(kTranslation)->flat<float>()(dimension - 1);
  const float stretch = s.attr("antialias").Bool() ? std::max(step, 1.f) : 1;
  const float reach = kernel.radius * stretch, length = static_cast<float>(original);
  auto span = static_cast<int64_t>(std::min(2 * std::ceil(reach) + 1, length));
  RUNNEL_RETURN_IF_ERROR(
      CheckRoomFor("the filter's weights", resized * span, 2 * sizeof(Filter::Tap)));

  Filter filter;
  CountedVector<float> weights;
  const auto inside = [&](float at) {
    return static_cast<int64_t>(std::clamp(at, 0.f, length - 1));
  };
  for (const int64_t i : Watched(resized)) {
    const float centre = std::fma(static_cast<float>(i) + 0.5f, step, origin);
    if (centre >= 0 && centre <= length) {
      const int64_t first = inside(std::ceil(centre - reach - 0.5f));
      const int64_t last = inside(std::floor(centre + reach - 0.5f));
      weights.clear();
      float sum = 0;
      for (const int64_t at : Watched(first, last + 1, 20)) {
        const float distance = (static_cast<float>(at) + 0.5f - centre) * (1 / stretch);
        sum += weights.emplace_back(kernel.weight(std::abs(distance), kernel.radius));
      }
      const float factor = std::abs(sum) >= 1000 * std::numeric_limits<float>::min() ? 1 / sum : 0;
      for (int64_t at = first; at <= last; ++at) {
        const float weight = weights[at - first] * factor;
        if (weight != 0 || !is_gradient) filter.AddTap(at, weight);
      }
    }
    filter.EndPixel();
  }
  if (!is_gradient) return EvenlyWide(filter, span, original);

  filter = filter.Transposed(original);
  span = 0;
  for (const int64_t i : Watched(original)) {
    if (!filter[i].empty())
      span = std::max<int64_t>(span, filter[i].back().index - filter[i].front().index + 1);
  }
  RUNNEL_RETURN_IF_ERROR(
      CheckRoomFor("the filter's weights", original * span, sizeof(Filter::Tap)));
  return EvenlyWide(filter, span, resized);
}

absl::StatusOr<Kernel> ScaleAndTranslate(KernelSetup& s, bool is_gradient) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s));
  RUNNEL_ASSIGN_OR_RETURN(Filter rows, FilterAlong(s, 1, is_gradient));
  RUNNEL_ASSIGN_OR_RETURN(Filter columns, FilterAlong(s, 2, is_gradient));
  return SeparableFilterKernel(s, std::move(rows), std::move(columns));
}

void AddMapping(OpBuilder& op, bool is_gradient) {
  op.Parameter("scale: float").Parameter("translation: float");
  op.Attr("kernel_type: string = 'lanczos3'").Attr("antialias: bool = true");
  op.Kernel([=](KernelSetup& s) { return ScaleAndTranslate(s, is_gradient); });
}

}  // namespace

void RegisterScaleAndTranslateOps(OpRegistry& registry) {
  AddMapping(registry.Define("ScaleAndTranslate")
                 .Doc("Scales and moves a batch of images, with a choice of sampling kernels.")
                 .Input("images: T")
                 .Parameter("size: int32")
                 .Output("resized_images: float")
                 .Attr(kResizedTypes)
                 .ComputesInFloat()
                 .Shape(ForwardShape),
             /*is_gradient=*/false);
  AddMapping(registry.Define("ScaleAndTranslateGrad")
                 .Doc("The gradient of ScaleAndTranslate with respect to its images.")
                 .Input("grads: T")
                 .Input("original_image: T")
                 .Output("output: T")
                 .Attr("T: {float}")
                 .Shape(BackwardShape),
             /*is_gradient=*/true);
}

}  // namespace runnel::internal
