// Rounding floats to the values that a few bits could stand for, and its gradient. Each step rounds
// as it does in TensorFlow, since a difference in the last place can move a result by a whole
// level.

#include "runnel/ops/nn/fake_quant.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/simd/gemm/runs.h"
#include "runnel/simd/reduction/clip_gradient.h"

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
        row_length_(channels_ *
                    std::max<int64_t>(1, std::min<int64_t>(512, s.input(0).num_elements() / 8) /
                                             std::max<int64_t>(1, channels_))),
        first_(FakeQuantCodes::First(s.attrs())),
        last_(FakeQuantCodes::Last(s.attrs())),
        attr_min_(s.attr("min").Float()),
        attr_max_(s.attr("max").Float()) {}

  int64_t channels() const { return channels_; }
  // The elements of as many whole pixels as hide the cost of starting a loop, in a tensor that is
  // large enough to make up for a table of that length.
  int64_t row_length() const { return row_length_; }

  // Nothing if the range is empty and at 0.
  std::optional<Levels> LevelsOf(const KernelContext& c, int64_t channel) const {
    const float min = min_input_ < 0 ? attr_min_ : c.input<float>(min_input_)[channel];
    const float max = min_input_ < 0 ? attr_max_ : c.input<float>(min_input_ + 1)[channel];
    if (min == 0 && max == 0) return std::nullopt;
    const auto [first, last, step, zero] = FakeQuantCodes(first_, last_, min, max);
    return Levels{(first - zero) * step, (last - zero) * step, step,
                  (last_ - first_) / (max - min)};
  }

 private:
  int min_input_;
  int64_t channels_;
  int64_t row_length_;
  float first_;  // The numbers of the lowest level and of the highest.
  float last_;
  float attr_min_;
  float attr_max_;
};

// Repeats the first `period` values of each of `tables` arrays of `length`.
void RepeatAlongTables(float* values, int tables, int64_t period, int64_t length) {
  for (; tables > 0; --tables, values += length) {
    for (int64_t done = period; done < length; done *= 2) {
      std::copy_n(values, std::min(done, length - done), values + done);
    }
  }
}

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
    const int64_t length = range == Range::kChannels ? quantizer.row_length() : kBlock;
    const int64_t stride = range == Range::kChannels ? length : 1;
    for (const int64_t i : Watched(quantizer.channels(), 20)) {
      MakeGrid(quantizer.LevelsOf(c, i), grid + i, stride);
    }
    RepeatAlongTables(grid, kGridValues, quantizer.channels(), stride);
    c.ParallelFor((count + length - 1) / length, 10 + 0.3 * length,
                  [&](int64_t begin, int64_t end) {
                    static constexpr float kOneHalf = 0.5f;
                    const void* inputs[kNumInputs];
                    for (int i = 0; i < kGridValues; ++i) inputs[i] = grid + i * stride;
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
  s.ReserveScratch(kGridValues * quantizer.row_length() * sizeof(float));
  s.AllowInPlace(0);
  return FakeQuantKernel{Compile(range), range, s.input(0).num_elements(), quantizer};
}

// The gradient goes to an input that lies within the range, and else to the bound that it passes.
// An empty range at 0 passes everything. Elsewhere an infinite gradient becomes NaN, as in
// TensorFlow.
struct FakeQuantGradientKernel {
  // The rows are cut into parts by the shape alone. Each has sums for the columns of a row.
  static constexpr size_t kMaxParts = 16, kFewestRows = 32;

  size_t scratch_bytes() const { return length * (2 * parts * sizeof(double) + 3 * sizeof(float)); }

  void operator()(KernelContext& c) const {
    double* const sums = c.scratch<double>();
    auto* const low = reinterpret_cast<float*>(sums + 2 * parts * length);
    float *const high = low + length, *const passes_all = high + length;
    const int64_t channels = quantizer.channels();
    for (const int64_t k : Watched(channels, 20)) {
      const std::optional<Levels> levels = quantizer.LevelsOf(c, k);
      low[k] = levels ? levels->low : 0;
      high[k] = levels ? levels->high : 0;
      passes_all[k] = !levels;
    }
    RepeatAlongTables(low, 3, channels, length);
    const double nanoseconds = 3 * sizeof(float) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(parts, nanoseconds * count / parts, [&](size_t part, size_t end) {
      for (; part < end; ++part) {
        double *const below = sums + 2 * part * length, *const above = below + length;
        if (has_bounds) WatchedFill(below, 2 * length, 0.0);
        const simd::IndexRange own = simd::IndexRange{0, count}.Part(part, parts, length);
        for (size_t row = own.begin; row < own.end; row += length) {
          for (const auto [at, size] : Pieces(std::min(length, own.end - row), nanoseconds)) {
            simd::ClipGradient(c.input<float>(0) + row + at, c.input<float>(1) + row + at,
                               {low + at, high + at, passes_all + at}, size,
                               c.output<float>() + row + at, has_bounds ? below + at : nullptr,
                               above + at);
          }
        }
      }
    });
    for (int bound = 0; has_bounds && bound < 2; ++bound) {
      double* const totals = sums + bound * length;
      simd::AddRuns(simd::Element::kDouble, {totals + (parts > 1 ? 2 * length : 0), 2 * length},
                    {totals, 0}, parts - 1, length);
      for (const int64_t k : Watched(channels)) {
        double total = 0;
        for (size_t i = k; i < length; i += channels) total += totals[i];
        c.output<float>(1 + bound)[k] = static_cast<float>(total);
      }
    }
  }

  Quantizer quantizer;
  bool has_bounds;
  size_t count;
  size_t length = quantizer.row_length();
  size_t parts =
      std::clamp<size_t>(count / std::max<size_t>(1, length) / kFewestRows, 1, kMaxParts);
};

Kernel FakeQuantGradient(Range range, KernelSetup& s) {
  const FakeQuantGradientKernel kernel{Quantizer(s, range), range != Range::kAttrs,
                                       static_cast<size_t>(s.input(0).num_elements())};
  s.ReserveScratch(kernel.scratch_bytes());
  s.AllowInPlace(0);
  return kernel;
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
