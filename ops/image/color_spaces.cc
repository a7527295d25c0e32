// RGB to HSV and back. All six channels run from 0 to 1.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/image/color.h"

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
Kernel Conversion(simd::ColorSpace to, int64_t pixels) {
  return [=](KernelContext& c) {
    const double nanoseconds = 6 * sizeof(T) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(pixels, nanoseconds, [&](int64_t begin, int64_t end) {
      simd::ConvertColors(to, c.input<T>(0) + 3 * begin, end - begin, c.output<T>() + 3 * begin);
    });
  };
}

OpBuilder DefineConversion(OpRegistry& registry, absl::string_view name, simd::ColorSpace to) {
  OpBuilder op = registry.Define(name);
  op.Input("images: T").Output("output: T").Attr("T: {floattype} = DT_FLOAT");
  op.ComputesInFloat().Shape(ColorShape).Kernel([=](KernelSetup& s) -> absl::StatusOr<Kernel> {
    s.AllowInPlace(0);
    const auto make = s.input_type(0) == DT_FLOAT ? Conversion<float> : Conversion<double>;
    return make(to, s.input(0).Count(0, -1));
  });
  return op;
}

}  // namespace

void RegisterColorSpaceOps(OpRegistry& registry) {
  DefineConversion(registry, "RGBToHSV", simd::ColorSpace::kHsv)
      .Doc("Converts red, green and blue to hue, saturation and value, all from 0 to 1.");
  DefineConversion(registry, "HSVToRGB", simd::ColorSpace::kRgb)
      .Doc("Converts hue, saturation and value to red, green and blue, all from 0 to 1.");
}

}  // namespace runnel::internal
