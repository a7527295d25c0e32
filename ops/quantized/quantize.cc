// Turning floats into codes, and codes into floats.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"

namespace runnel::internal {
namespace {

using Grid = simd::Grid<float>;
using simd::Rounding;

constexpr double kGridNanoseconds = 40;
constexpr char kModeAttr[] = "mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'";

// What both ops know before a run.
struct Conversion {
  enum class Mode : uint8_t { kMinCombined, kMinFirst, kScaled };

  Conversion(KernelSetup& s, DataType code_type)
      : type(code_type),
        codes(type),
        mode(s.attr("mode").String() == "SCALED"      ? Mode::kScaled
             : s.attr("mode").String() == "MIN_FIRST" ? Mode::kMinFirst
                                                      : Mode::kMinCombined),
        first_code(static_cast<float>(codes.lowest + s.attr("narrow_range").Bool())),
        last_code(static_cast<float>(codes.highest)),
        grids(s.input(0), s.attr("axis").Int(), DT_FLOAT) {
    s.ReserveScratch(grids.bytes());
  }

  Grid Decoder(float min, float max) const {
    if (mode == Mode::kMinFirst) return CodeRange{codes, min, max}.Decoder();
    if (mode == Mode::kMinCombined) {
      return {.origin = static_cast<float>(codes.lowest),
              .scale = (max - min) / static_cast<float>(codes.steps()),
              .offset = min};
    }
    return {.scale =
                codes.lowest == 0 ? max / last_code : std::max(min / first_code, max / last_code)};
  }

  // In the mode SCALED, this widens the range to what the codes cover.
  Grid Encoder(float& min, float& max) const {
    if (mode == Mode::kMinFirst) return CodeRange{codes, min, max}.Encoder();
    if (mode == Mode::kMinCombined) {
      return {.low = min,
              .high = max,
              .origin = min,
              .scale = static_cast<float>(codes.steps() / (max - min)),
              .offset = codes.lowest == 0 ? 0.5f : static_cast<float>(codes.lowest)};
    }
    const auto fitting = [](float code, float end) {
      return code * end > 0 ? code / end : std::numeric_limits<float>::max();
    };
    const float scale = std::min(fitting(first_code, min), fitting(last_code, max));
    min = first_code / scale;
    max = last_code / scale;
    return {.low = min, .high = max, .scale = scale};
  }

  DataType type;
  CodeLimits codes;
  Mode mode;
  float first_code;  // Of the mode SCALED.
  float last_code;
  SliceGrids grids;
};

absl::Status DequantizeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(SliceRangesShape(c, c.input(0), 1).status());
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> Dequantize(KernelSetup& s) {
  return [k = Conversion(s, s.input_type(0))](KernelContext& c) {
    for (const int64_t i : Watched(k.grids.slices(), kGridNanoseconds)) {
      k.grids.Set(c.scratch(), i, k.Decoder(c.input<float>(1)[i], c.input<float>(2)[i]));
    }
    k.grids.ForEachRun(
        c, c.scratch(), [&](const void* terms, size_t stride, int64_t at, int64_t size) {
          DecodeRun({static_cast<const float*>(terms), stride}, k.type,
                    c.input<char>(0) + at * DataTypeSize(k.type), size, c.output<float>() + at);
        });
  };
}

absl::Status QuantizeShape(ShapeContext& c) {
  if (c.attr("round_mode").String() == "HALF_TO_EVEN" && c.attr("mode").String() != "SCALED") {
    return InvalidArgument("round_mode HALF_TO_EVEN needs the mode SCALED, got ",
                           c.attr("mode").String());
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape ranges, SliceRangesShape(c, c.input(0), 1));
  c.set_output(1, ranges);
  c.set_output(2, ranges);
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> Quantize(KernelSetup& s) {
  const Conversion k(s, s.output_type(0));
  const bool adds_half = k.mode == Conversion::Mode::kMinCombined && k.codes.lowest == 0;
  const Rounding rounding = s.attr("round_mode").String() == "HALF_TO_EVEN" ? Rounding::kHalfToEven
                            : adds_half                                     ? Rounding::kDown
                                                                            : Rounding::kHalfAway;
  const float least_share = s.attr("ensure_minimum_range").Float();
  return [k, rounding, least_share](KernelContext& c) -> absl::Status {
    for (const int64_t i : Watched(k.grids.slices(), kGridNanoseconds)) {
      const float low = c.input<float>(1)[i], high = c.input<float>(2)[i];
      if (high < low) {
        return InvalidArgument("min_range must not exceed max_range, got ", low, " and ", high);
      }
      // The range takes in 0, and is not much narrower than its ends are large.
      const float size = std::max(1.f, std::max(std::abs(low), std::abs(high)));
      float& min = c.output<float>(1)[i] = std::min(0.f, low);
      float& max = c.output<float>(2)[i] =
          std::max(0.f, std::max(high, std::fma(size, least_share, min)));
      k.grids.Set(c.scratch(), i, k.Encoder(min, max));
    }
    k.grids.ForEachRun(
        c, c.scratch(), [&](const void* terms, size_t stride, int64_t at, int64_t size) {
          float room[SliceGrids::kMaxRun];
          EncodeRun({static_cast<const float*>(terms), stride}, rounding, c.input<float>(0) + at,
                    size, room, k.type, c.output<char>() + at * DataTypeSize(k.type));
        });
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterDequantizeOp(OpRegistry& registry) {
  registry.Define("Dequantize")
      .Doc("Turns codes into floats, given one range or a range for each slice of an axis.")
      .Input("input: T")
      .Input("min_range: float")
      .Input("max_range: float")
      .Output("output: dtype")
      .Attr("T: {quantizedtype}")
      .Attr(kModeAttr)
      .Attr("narrow_range: bool = false")
      .Attr("axis: int = -1")
      .Attr("dtype: {bfloat16, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(DequantizeShape)
      .Kernel(Dequantize);
}

void RegisterQuantizeOps(OpRegistry& registry) {
  OpBuilder op = registry.Define("QuantizeV2");
  AddBoundInputs(op, {"input", "min_range", "max_range"});
  AddRangedOutputs(op, "output: T", "output_min", "output_max");
  op.Doc("Turns floats into codes, and gives the range or ranges that the codes cover.")
      .Attr("T: {quantizedtype}")
      .Attr(kModeAttr)
      .Attr("round_mode: {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO'")
      .Attr("narrow_range: bool = false")
      .Attr("axis: int = -1")
      .Attr("ensure_minimum_range: float = 0.01")
      .Shape(QuantizeShape)
      .Kernel(Quantize);
}

}  // namespace runnel::internal
