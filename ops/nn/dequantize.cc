// From 8-bit codes and their ranges back to floats.

#include <algorithm>
#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

// The value of the attr axis that gives the whole tensor one range.
constexpr int64_t kNoAxis = -1;

absl::Status DequantizeShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  const int64_t axis = c.attr("axis").Int();
  if (axis < kNoAxis || axis >= (input.unknown_rank() ? kMaxRank : input.rank())) {
    return InvalidArgument("axis must be -1 or a dimension of ", input, ", got ", axis);
  }
  const int64_t ranges = axis == kNoAxis ? 1 : input.dim(static_cast<int>(axis));
  for (const int i : {1, 2}) {
    if (c.input(i).rank() <= 1 && DimsAgree(c.input(i).num_elements(), ranges)) continue;
    return InvalidArgument("for axis ", axis, " of ", input, ", min_range and max_range must have ",
                           ranges, " elements each, got shapes ", c.input(1), " and ", c.input(2));
  }
  return UnchangedShape(c);
}

// A code stands for (code + shift) * step + base.
struct Levels {
  float shift;
  float step;
  float base;
};

enum class Mode { kMinCombined, kMinFirst, kScaled };

struct DequantizeKernel {
  // Work is shared out in blocks of this many codes, each about a microsecond.
  static constexpr int64_t kBlock = 2048;

  Levels LevelsFor(float min, float max) const {
    const float lowest_code = is_signed ? -128 : 0;
    const float step = (max - min) / 255;
    if (mode == Mode::kMinCombined) return {-lowest_code, step, min};
    if (mode == Mode::kMinFirst) {
      const float first = max == min ? min : std::round(min / step) * step;
      return {0, step, first - lowest_code * step};
    }
    if (!is_signed) return {0, max / 255, 0};
    return {0, std::max(min / (narrow_range ? -127.f : -128.f), max / 127), 0};
  }

  template <typename Code>
  void Decode(const KernelContext& c, int64_t begin, int64_t end) const {
    const Code* codes = c.input<Code>(0);
    float* output = c.output<float>();
    int64_t range = begin / run_length % ranges;
    for (int64_t run_end = (begin / run_length + 1) * run_length; begin < end;
         run_end += run_length) {
      const Levels levels = c.scratch<Levels>()[range];
      for (; begin < std::min(end, run_end); ++begin) {
        output[begin] =
            (static_cast<float>(codes[begin]) + levels.shift) * levels.step + levels.base;
      }
      if (++range == ranges) range = 0;
    }
  }

  void operator()(KernelContext& c) const {
    for (const int64_t i : Watched(ranges)) {
      c.scratch<Levels>()[i] = LevelsFor(c.input<float>(1)[i], c.input<float>(2)[i]);
    }
    c.ParallelFor((count + kBlock - 1) / kBlock, 0.5 * kBlock, [&](int64_t begin, int64_t end) {
      const int64_t last = std::min(count, end * kBlock);
      is_signed ? Decode<int8_t>(c, begin * kBlock, last)
                : Decode<uint8_t>(c, begin * kBlock, last);
    });
  }

  Mode mode;
  bool is_signed;
  bool narrow_range;
  int64_t count;
  int64_t ranges;
  int64_t run_length;  // The neighbouring codes that share a range.
};

absl::StatusOr<Kernel> Dequantize(KernelSetup& s) {
  const std::string& mode = s.attr("mode").String();
  const int64_t ranges = s.input(1).num_elements();
  s.ReserveScratch(ranges * sizeof(Levels));
  return DequantizeKernel{
      .mode = mode == "SCALED"      ? Mode::kScaled
              : mode == "MIN_FIRST" ? Mode::kMinFirst
                                    : Mode::kMinCombined,
      .is_signed = s.input_type(0) == DT_QINT8,
      .narrow_range = s.attr("narrow_range").Bool(),
      .count = s.input(0).num_elements(),
      .ranges = ranges,
      .run_length = s.input(0).Count(static_cast<int>(s.attr("axis").Int()) + 1)};
}

}  // namespace

void RegisterDequantizeOp(OpRegistry& registry) {
  registry.Define("Dequantize")
      .Doc("Turns 8-bit codes into floats, given one range or a range for each slice of an axis.")
      .Input("input: T")
      .Input("min_range: float")
      .Input("max_range: float")
      .Output("output: dtype")
      .Attr("T: {qint8, quint8}")
      .Attr("mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'")
      .Attr("narrow_range: bool = false")
      .Attr("axis: int = -1")
      .Attr("dtype: {bfloat16, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(DequantizeShape)
      .Kernel(Dequantize);
}

}  // namespace runnel::internal
