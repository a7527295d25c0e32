// RGB to HSV and back. All six channels run from 0 to 1.

#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status ColorShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  if (shape.rank() == 0 || !DimsAgree(shape.dim(-1), 3)) {
    return InvalidArgument("images must have 3 channels in their last dimension, got ", shape);
  }
  shape.set_dim(shape.rank() - 1, 3);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <typename T>
void ToHsv(const void* input, void* output, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    const T* rgb = static_cast<const T*>(input) + 3 * i;
    T* hsv = static_cast<T*>(output) + 3 * i;
    const T r = rgb[0], g = rgb[1], b = rgb[2];
    const T value = std::max({r, g, b});
    const T range = value - std::min({r, g, b});
    const T sixth = 1 / range * (T{1} / 6);
    const T hue = r == value   ? sixth * (g - b)
                  : g == value ? sixth * (b - r) + T{2} / 6
                               : sixth * (r - g) + T{4} / 6;
    hsv[0] = range > 0 ? (hue < 0 ? hue + 1 : hue) : 0;
    hsv[1] = value > 0 ? range / value : 0;
    hsv[2] = value;
  }
}

template <typename T>
void ToRgb(const void* input, void* output, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    const T* hsv = static_cast<const T*>(input) + 3 * i;
    T* rgb = static_cast<T*>(output) + 3 * i;
    const T sector = hsv[0] * 6, saturation = hsv[1], value = hsv[2];
    const auto channel = [&](T share) {
      return (1 - saturation + saturation * std::clamp<T>(share, 0, 1)) * value;
    };
    rgb[0] = channel(std::abs(sector - 3) - 1);
    rgb[1] = channel(2 - std::abs(sector - 2));
    rgb[2] = channel(2 - std::abs(sector - 4));
  }
}

using ColorLoop = void (*)(const void* input, void* output, int64_t begin, int64_t end);

OpBuilder DefineConversion(OpRegistry& registry, absl::string_view name, ColorLoop floats,
                           ColorLoop doubles) {
  OpBuilder op = registry.Define(name);
  op.Input("images: T").Output("output: T").Attr("T: {floattype} = DT_FLOAT");
  op.ComputesInFloat().Shape(ColorShape).Kernel([=](KernelSetup& s) -> absl::StatusOr<Kernel> {
    s.AllowInPlace(0);
    return [loop = s.input_type(0) == DT_FLOAT ? floats : doubles,
            pixels = s.input(0).Count(0, -1)](KernelContext& c) {
      c.ParallelFor(pixels, 4,
                    [&](int64_t begin, int64_t end) { loop(c.input(0), c.output(), begin, end); });
    };
  });
  return op;
}

}  // namespace

void RegisterColorSpaceOps(OpRegistry& registry) {
  DefineConversion(registry, "RGBToHSV", ToHsv<float>, ToHsv<double>)
      .Doc("Converts red, green and blue to hue, saturation and value, all from 0 to 1.");
  DefineConversion(registry, "HSVToRGB", ToRgb<float>, ToRgb<double>)
      .Doc("Converts hue, saturation and value to red, green and blue, all from 0 to 1.");
}

}  // namespace runnel::internal
