// Rounding floats to the values that a few bits could stand for, and its gradient. Each step rounds
// as it does in TensorFlow, since a difference in the last place can move a result by a whole
// level.

#include <algorithm>
#include <cmath>
#include <optional>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal {
namespace {

// Where the range comes from: two attrs, or the last two inputs.
enum class Range { kAttrs, kScalars, kChannels };

// The inputs before the range have one shape. Any outputs after the first are like min and max.
absl::Status FakeQuantShape(Range range, ShapeContext& c) {
  if (const int64_t bits = c.attr("num_bits").Int(); bits < 2 || bits > 16) {
    return InvalidArgument("num_bits must be from 2 to 16, got ", bits);
  }
  const int min_input = c.num_inputs() - (range == Range::kAttrs ? 0 : 2);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, min_input));
  c.set_output(0, shape);
  if (range == Range::kAttrs) {
    const float min = c.attr("min").Float(), max = c.attr("max").Float();
    if (min < max) return absl::OkStatus();
    return InvalidArgument("min must be below max, got ", min, " and ", max);
  }
  const bool per_channel = range == Range::kChannels;
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, per_channel, "inputs"));
  const PartialShape bounds = per_channel ? PartialShape{shape.dim(-1)} : PartialShape::Scalar();
  for (const int i : {0, 1}) {
    const PartialShape& given = c.input(min_input + i);
    if (!given.IsCompatibleWith(bounds)) {
      return InvalidArgument(i == 0 ? "min" : "max",
                             per_channel ? " must have an element for each channel of "
                                         : " must be a scalar for inputs of ",
                             shape, ", got shape ", given);
    }
    if (c.num_outputs() > 1) c.set_output(1 + i, MergeShapes(bounds, given));
  }
  return absl::OkStatus();
}

// Evenly spaced levels, shifted until one of them is 0.
struct Levels {
  float low;
  float high;
  float step;
  float density;  // Levels per unit.
};

class Quantizer {
 public:
  Quantizer(const KernelSetup& s, Range range)
      : min_input_(range == Range::kAttrs ? -1 : s.num_inputs() - 2),
        channels_(range == Range::kChannels ? s.input(0).dim(-1) : 1),
        first_(s.attr("narrow_range").Bool() ? 1.f : 0.f),
        last_(static_cast<float>((1 << s.attr("num_bits").Int()) - 1)),
        attr_min_(s.attr("min").Float()),
        attr_max_(s.attr("max").Float()) {}

  int64_t channels() const { return channels_; }

  // Nothing if the range is empty and at 0.
  std::optional<Levels> LevelsOf(const KernelContext& c, int64_t channel) const {
    const float min = min_input_ < 0 ? attr_min_ : c.input<float>(min_input_)[channel];
    const float max = min_input_ < 0 ? attr_max_ : c.input<float>(min_input_ + 1)[channel];
    if (min == 0 && max == 0) return std::nullopt;
    const float step = (max - min) / (last_ - first_);
    const float zero = std::round(std::fmin(std::fmax(first_ - min / step, first_), last_));
    return Levels{(first_ - zero) * step, (last_ - zero) * step, step,
                  (last_ - first_) / (max - min)};
  }

 private:
  int min_input_;
  int64_t channels_;
  float first_;  // The numbers of the lowest level and of the highest.
  float last_;
  float attr_min_;
  float attr_max_;
};

// The inputs of floor((clamp(x, low, high) - low) * density - zero + half) * step.
enum Value { kLow, kHigh, kDensity, kZero, kSpacing, kHalf, kX, kNumInputs };
constexpr int kGridValues = kHalf;

simd::CompiledFormula Compile(Range range) {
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
  return simd::CompiledFormula(code, kNumInputs,
                               range == Range::kChannels ? 1 << kHalf : (1 << kX) - 1);
}

struct FakeQuantKernel {
  // Long enough to hide the cost of starting the compiled.
  static constexpr int64_t kBlock = 1024;

  // Writes the grid's values, `stride` apart. With no levels, every result is 0.
  void MakeGrid(const std::optional<Levels>& given, float* grid, int64_t stride) const {
    const Levels levels = given.value_or(Levels{});
    grid[kLow * stride] = levels.low;
    grid[kHigh * stride] = levels.high;
    // The compiled for scalars divides by this entry.
    grid[kDensity * stride] = range != Range::kScalars ? levels.density : given ? levels.step : 1;
    grid[kZero * stride] = std::floor(0.5f - levels.low * levels.density);
    grid[kSpacing * stride] = levels.step;
  }

  void operator()(KernelContext& c) const {
    float* grid = c.scratch<float>();
    const int64_t channels = quantizer.channels();
    for (const int64_t i : Watched(channels, 20))
      MakeGrid(quantizer.LevelsOf(c, i), grid + i, channels);
    const int64_t length = range == Range::kChannels ? channels : kBlock;
    c.ParallelFor((count + length - 1) / length, 10 + 0.3 * length,
                  [&](int64_t begin, int64_t end) {
                    static constexpr float kOneHalf = 0.5f;
                    const void* inputs[kNumInputs];
                    for (int i = 0; i < kGridValues; ++i) inputs[i] = grid + i * channels;
                    inputs[kHalf] = &kOneHalf;
                    for (int64_t at = begin * length; at < end * length; at += length) {
                      inputs[kX] = c.input<float>(0) + at;
                      compiled.Run(inputs, c.output<float>() + at, std::min(length, count - at));
                    }
                  });
  }

  simd::CompiledFormula compiled;
  Range range;
  int64_t count;
  Quantizer quantizer;
};

Kernel FakeQuant(Range range, KernelSetup& s) {
  const Quantizer quantizer(s, range);
  s.ReserveScratch(kGridValues * quantizer.channels() * sizeof(float));
  s.AllowInPlace(0);
  return FakeQuantKernel{Compile(range), range, s.input(0).num_elements(), quantizer};
}

// The gradient goes to an input that lies within the range, and else to the bound that it passes.
// An empty range at 0 passes everything. Elsewhere an infinite gradient becomes NaN, as in
// TensorFlow.
Kernel FakeQuantGradient(Range range, KernelSetup& s) {
  struct Channel {
    bool passes_all;
    float low, high;
    double below, above;
  };
  const Quantizer quantizer(s, range);
  s.ReserveScratch(quantizer.channels() * sizeof(Channel));
  return [quantizer, range, count = s.input(0).num_elements()](KernelContext& c) {
    Channel* const ranges = c.scratch<Channel>();
    const int64_t channels = quantizer.channels();
    for (const int64_t k : Watched(channels, 20)) {
      const std::optional<Levels> levels = quantizer.LevelsOf(c, k);
      ranges[k] = levels ? Channel{false, levels->low, levels->high} : Channel{true};
    }
    const float *g = c.input<float>(0), *x = c.input<float>(1);
    for (int64_t i = 0, k = 0; i < count; ++i, k = k + 1 == channels ? 0 : k + 1) {
      NoteStep(i);
      Channel& channel = ranges[k];
      if (channel.passes_all) {
        c.output<float>()[i] = g[i];
        continue;
      }
      channel.below += g[i] * (x[i] < channel.low);
      channel.above += g[i] * (x[i] > channel.high);
      c.output<float>()[i] = g[i] * (x[i] >= channel.low && x[i] <= channel.high);
    }
    for (int64_t k = 0; range != Range::kAttrs && k < channels; ++k) {
      NoteStep(k);
      c.output<float>(1)[k] = static_cast<float>(ranges[k].below);
      c.output<float>(2)[k] = static_cast<float>(ranges[k].above);
    }
  };
}

// All that follows an op's first inputs.
void AddRange(OpBuilder& op, Range range, Kernel (*make)(Range, KernelSetup&)) {
  if (range == Range::kAttrs) {
    op.Attr("min: float = -6.0").Attr("max: float = 6.0");
  } else {
    op.Input("min: float").Input("max: float");
  }
  op.Attr("num_bits: int = 8")
      .Attr("narrow_range: bool = false")
      .ShapeClosure([range](ShapeContext& c) { return FakeQuantShape(range, c); })
      .Kernel([range, make](KernelSetup& s) -> absl::StatusOr<Kernel> { return make(range, s); });
}

void DefineWithGradient(OpRegistry& registry, absl::string_view name, Range range,
                        absl::string_view doc) {
  AddRange(registry.Define(name).Doc(doc).Input("inputs: float").Output("outputs: float"), range,
           FakeQuant);
  OpBuilder gradient = registry.Define(Text(name, "Gradient"));
  gradient.Doc(Text("Gives the gradient of ", name, ", as if it clipped but did not round."))
      .Input("gradients: float")
      .Input("inputs: float");
  if (range == Range::kAttrs) {
    gradient.Output("backprops: float");
  } else {
    gradient.Output("backprops_wrt_input: float")
        .Output("backprop_wrt_min: float")
        .Output("backprop_wrt_max: float");
  }
  AddRange(gradient, range, FakeQuantGradient);
}

}  // namespace

void RegisterFakeQuantOps(OpRegistry& registry) {
  DefineWithGradient(
      registry, "FakeQuantWithMinMaxArgs", Range::kAttrs,
      "Rounds to the nearest of 2^num_bits evenly spaced levels from about min to about max.");
  DefineWithGradient(registry, "FakeQuantWithMinMaxVars", Range::kScalars,
                     "Is FakeQuantWithMinMaxArgs with the range as inputs.");
  DefineWithGradient(
      registry, "FakeQuantWithMinMaxVarsPerChannel", Range::kChannels,
      "Is FakeQuantWithMinMaxVars with a range for each position in the last dimension.");
}

}  // namespace runnel::internal
