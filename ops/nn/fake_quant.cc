// Rounding floats to the values that a few bits could stand for. Each step rounds as it does in
// TensorFlow, since a difference in the last place can move a result by a whole level.

#include <algorithm>
#include <cmath>

#include "runnel/graph/shape_rules.h"
#include "runnel/ops/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/program.h"

namespace runnel::internal {
namespace {

absl::Status CheckBits(const ShapeContext& c) {
  const int64_t bits = c.attr("num_bits").Int();
  if (bits >= 2 && bits <= 16) return absl::OkStatus();
  return InvalidArgument("num_bits must be from 2 to 16, got ", bits);
}

absl::Status ArgsShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckBits(c));
  const float min = c.attr("min").Float();
  const float max = c.attr("max").Float();
  if (!(min < max)) return InvalidArgument("min must be below max, got ", min, " and ", max);
  return UnchangedShape(c);
}

absl::Status VarsShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckBits(c));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "min"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "max"));
  return UnchangedShape(c);
}

absl::Status PerChannelShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckBits(c));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "inputs"));
  const PartialShape channels{c.input(0).dim(-1)};
  if (!channels.IsCompatibleWith(c.input(1)) || !channels.IsCompatibleWith(c.input(2))) {
    return InvalidArgument("min and max must have an element for each channel of ", c.input(0),
                           ", got shapes ", c.input(1), " and ", c.input(2));
  }
  return UnchangedShape(c);
}

// The inputs of floor((clamp(x, low, high) - low) * density - zero + half) * step.
enum Value { kLow, kHigh, kDensity, kZero, kSpacing, kHalf, kX, kNumInputs };
constexpr int kGridValues = kHalf;

// Where the range comes from.
enum class Range { kAttrs, kScalars, kChannels };

simd::Program MakeProgram(Range range) {
  using enum simd::Opcode;
  const simd::Instruction code[] = {
      {{kMinimum}, kX, kHigh},
      {{kMaximum}, kNumInputs, kLow},
      {{kSub}, kNumInputs + 1, kLow},
      {{range == Range::kScalars ? kDiv : kMul}, kNumInputs + 2, kDensity},
      {{kSub}, kNumInputs + 3, kZero},
      {{kAdd}, kNumInputs + 4, kHalf},
      {{kFloor}, kNumInputs + 5},
      {{kMul}, kNumInputs + 6, kSpacing}};
  return simd::Program(code, kNumInputs, range == Range::kChannels ? 1 << kHalf : (1 << kX) - 1);
}

struct FakeQuantKernel {
  // Long enough to hide the cost of starting the program.
  static constexpr int64_t kBlock = 1024;

  // Writes the grid's values, `stride` apart. The range is shifted until 0 is one of the levels.
  void MakeGrid(float min, float max, float* grid, int64_t stride) const {
    const bool collapsed = min == 0 && max == 0;
    const float step = (max - min) / (last_level - first_level);
    const float density = collapsed ? 0 : (last_level - first_level) / (max - min);
    const float zero_level =
        collapsed ? 0 : std::round(std::clamp(first_level - min / step, first_level, last_level));
    const float low = (first_level - zero_level) * step;
    grid[kLow * stride] = low;
    grid[kHigh * stride] = (last_level - zero_level) * step;
    // The program for scalars divides by this entry.
    grid[kDensity * stride] = range != Range::kScalars ? density : collapsed ? 1 : step;
    grid[kZero * stride] = std::floor(0.5f - low * density);
    grid[kSpacing * stride] = step;
  }

  void operator()(KernelContext& c) const {
    float* grid = c.scratch<float>();
    const float* min = range == Range::kAttrs ? &attr_min : c.input<float>(1);
    const float* max = range == Range::kAttrs ? &attr_max : c.input<float>(2);
    for (int64_t i = 0; i < channels; ++i) MakeGrid(min[i], max[i], grid + i, channels);

    const int64_t length = range == Range::kChannels ? channels : kBlock;
    c.ParallelFor((count + length - 1) / length, 10 + 0.3 * length,
                  [&](int64_t begin, int64_t end) {
                    static constexpr float kOneHalf = 0.5f;
                    const void* inputs[kNumInputs];
                    for (int i = 0; i < kGridValues; ++i) inputs[i] = grid + i * channels;
                    inputs[kHalf] = &kOneHalf;
                    for (int64_t at = begin * length; at < end * length; at += length) {
                      inputs[kX] = c.input<float>(0) + at;
                      program.Run(inputs, c.output<float>() + at, std::min(length, count - at));
                    }
                  });
  }

  simd::Program program;
  Range range;
  int64_t count;
  int64_t channels;
  float first_level;
  float last_level;
  float attr_min;
  float attr_max;
};

absl::StatusOr<Kernel> FakeQuant(Range range, KernelSetup& s) {
  const int64_t channels = range == Range::kChannels ? s.input(0).dim(-1) : 1;
  s.ReserveScratch(kGridValues * channels * sizeof(float));
  s.AllowInPlace(0);
  return FakeQuantKernel{.program = MakeProgram(range),
                         .range = range,
                         .count = s.input(0).num_elements(),
                         .channels = channels,
                         .first_level = s.attr("narrow_range").Bool() ? 1.f : 0.f,
                         .last_level = static_cast<float>((1 << s.attr("num_bits").Int()) - 1),
                         .attr_min = s.attr("min").Float(),
                         .attr_max = s.attr("max").Float()};
}

OpBuilder Define(OpRegistry& registry, absl::string_view name, Range range) {
  OpBuilder op = registry.Define(name);
  op.Input("inputs: float").Output("outputs: float");
  if (range == Range::kAttrs) {
    op.Attr("min: float = -6.0").Attr("max: float = 6.0");
  } else {
    op.Input("min: float").Input("max: float");
  }
  op.Attr("num_bits: int = 8").Attr("narrow_range: bool = false").Kernel([range](KernelSetup& s) {
    return FakeQuant(range, s);
  });
  return op;
}

}  // namespace

void RegisterFakeQuantOps(OpRegistry& registry) {
  Define(registry, "FakeQuantWithMinMaxArgs", Range::kAttrs)
      .Doc("Rounds to the nearest of 2^num_bits evenly spaced levels from about min to about max.")
      .Shape(ArgsShape);
  Define(registry, "FakeQuantWithMinMaxVars", Range::kScalars)
      .Doc("Is FakeQuantWithMinMaxArgs with the range as inputs.")
      .Shape(VarsShape);
  Define(registry, "FakeQuantWithMinMaxVarsPerChannel", Range::kChannels)
      .Doc("Is FakeQuantWithMinMaxVars with a range for each position in the last dimension.")
      .Shape(PerChannelShape);
}

}  // namespace runnel::internal
