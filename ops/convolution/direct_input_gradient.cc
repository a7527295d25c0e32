// The gradient of a depthwise or thin convolution for its input. With no strides, that is a
// convolution by the filter turned round. With strides, each *phase* of the input, whose pixels lie
// a stride apart, is such a convolution by some of the taps.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/convolution/direct_convolver.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/thin.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using simd::Advance;
using simd::ConvolutionAxis;
using simd::ConvolutionShape;
using simd::Element;

constexpr size_t kMaxPhases = 64;  // Each is a pass over the result.

// The convolution from the output of `axis` to its inputs `first`, `first + stride` and so on.
struct AxisPhase {
  AxisPhase(const ConvolutionAxis& axis, size_t first)
      : first_tap((first + axis.padding) % axis.stride), tap_step(axis.stride) {
    const size_t taps = simd::CeilDiv(axis.filter - std::min(axis.filter, first_tap), axis.stride);
    // The padding may be negative, and then wraps round as positions do.
    reversed = {.input = axis.output,
                .output = simd::CeilDiv(axis.input - first, axis.stride),
                .filter = taps,
                .dilation = axis.dilation,
                .padding = (taps - 1) * axis.dilation - (first + axis.padding) / axis.stride};
  }

  // The tap of the original filter that is this phase's `tap`.
  size_t Source(size_t tap) const { return first_tap + (reversed.filter - 1 - tap) * tap_step; }

  size_t first_tap;
  size_t tap_step;
  ConvolutionAxis reversed;
};

struct Phase {
  Phase(const ConvolutionShape& shape, size_t y, size_t x)
      : planes(shape.planes, 0),
        height(shape.height, y),
        width(shape.width, x),
        reversed{shape.batch,           planes.reversed,      height.reversed, width.reversed,
                 shape.output_channels, shape.input_channels, shape.groups},
        first((y * shape.width.input + x) * shape.input_channels) {}

  // Writes the filter of `reversed`, given that of `shape`.
  template <typename T>
  void Turn(const ConvolutionShape& shape, const T* filter, T* turned) const {
    const size_t inputs = shape.group_inputs(), outputs = shape.group_outputs();
    const size_t tap_size = inputs * shape.output_channels;
    for (size_t tap = 0; tap < reversed.taps(); ++tap, turned += tap_size) {
      const size_t line = tap / reversed.width.filter;
      const size_t z = planes.Source(line / reversed.height.filter);
      const size_t y = height.Source(line % reversed.height.filter);
      const size_t x = width.Source(tap % reversed.width.filter);
      const T* from = filter + ((z * shape.height.filter + y) * shape.width.filter + x) * tap_size;
      for (size_t i = 0; i < inputs; ++i, from += shape.output_channels) {
        for (size_t j = 0; j < outputs; ++j) {
          for (size_t group = 0; group < shape.groups; ++group) {
            turned[j * shape.input_channels + group * inputs + i] = from[group * outputs + j];
          }
        }
      }
    }
  }

  AxisPhase planes, height, width;
  ConvolutionShape reversed;
  size_t first;  // Its first element in the result.
  std::shared_ptr<const simd::DirectConvolution> plan;
};

Convolver RunPhases(Element element, const ConvolutionShape& shape, std::vector<Phase> phases) {
  const size_t bytes = SizeOf(element);
  const size_t turned_bytes =
      AlignUp(shape.taps() * shape.group_inputs() * shape.output_channels * bytes);
  // Only a thin convolution, which has one phase, must pack its filter.
  const bool packs = !phases[0].plan->takes_plain_filter();
  const size_t packed_bytes = packs ? phases[0].plan->packed_size() * bytes : 0;
  const auto run = [=, phases = std::move(phases)](const KernelContext& c, const void* gradient,
                                                   void* result, void* turned) {
    void* const filter = static_cast<char*>(turned) + (packs ? turned_bytes : 0);
    for (const Phase& phase : phases) {
      simd::ForFloating(element, [&]<typename T>() {
        phase.Turn(shape, c.input<T>(1), static_cast<T*>(turned));
      });
      const simd::DirectConvolution& plan = *phase.plan;
      if (packs) plan.Pack(turned, nullptr, filter);
      const simd::LayerOutput output{element, Advance(element, result, phase.first)};
      c.ParallelFor(plan.units(), plan.unit_nanoseconds(), [&](size_t begin, size_t end) {
        plan.Convolve(gradient, filter, {begin, end}, output, ThreadScratch(plan.scratch_bytes()));
      });
    }
  };
  return {run, turned_bytes + packed_bytes};
}

std::optional<Convolver> ThinGradient(Element element, const ConvolutionShape& shape) {
  if (std::max({shape.planes.stride, shape.height.stride, shape.width.stride}) > 1) {
    return std::nullopt;
  }
  Phase phase(shape, 0, 0);
  if (simd::IsThin(element, phase.reversed)) phase.plan = simd::MakeThin(element, phase.reversed);
  if (phase.plan == nullptr) return std::nullopt;
  return RunPhases(element, shape, {phase});
}

std::optional<Convolver> ChannelwiseGradient(Element element, const ConvolutionShape& shape) {
  const ConvolutionAxis &height = shape.height, &width = shape.width;
  for (const ConvolutionAxis& axis : {height, width}) {
    if (axis.stride > 1 && axis.dilation > 1) return std::nullopt;
  }
  const size_t rows = std::min(height.stride, height.input);
  const size_t columns = std::min(width.stride, width.input);
  if (rows * columns > kMaxPhases) return std::nullopt;
  const size_t line = width.input * shape.input_channels;
  const simd::OutputSteps steps{columns * shape.input_channels, rows * line, height.input * line};
  std::vector<Phase> phases;
  for (size_t i = 0; i < rows * columns; ++i) {
    Phase& phase = phases.emplace_back(shape, i / columns, i % columns);
    phase.plan = simd::MakeDepthwise(element, phase.reversed, steps);
    if (phase.plan == nullptr) return std::nullopt;
  }
  return RunPhases(element, shape, std::move(phases));
}

// Runs `repeated`, which gives `repeats` adjacent terms for each of `count` results, and adds them.
Convolver AddingRepeats(Element element, size_t count, size_t repeats, Convolver repeated) {
  const size_t offset = AlignUp(repeated.scratch_bytes);
  const auto run = [=](const KernelContext& c, const void* gradient, void* result, void* scratch) {
    void* const terms = static_cast<char*>(scratch) + offset;
    repeated.run(c, gradient, terms, scratch);
    c.ParallelFor(count, 0.5 * repeats, [&](size_t begin, size_t end) {
      simd::ForFloating(element, [&]<typename T>() {
        for (size_t i = begin; i < end; ++i) {
          const T* own = static_cast<const T*>(terms) + i * repeats;
          static_cast<T*>(result)[i] = std::accumulate(own + 1, own + repeats, *own);
        }
      });
    });
  };
  return {run, offset + MultiplyDims(count, repeats * SizeOf(element))};
}

}  // namespace

std::optional<Convolver> DirectInputGradient(Element element, const ConvolutionShape& shape) {
  if (!simd::IsFloating(element)) return std::nullopt;
  if (std::optional<Convolver> thin = ThinGradient(element, shape)) return thin;
  const std::optional<ConvolutionShape> channelwise = AsChannelwise(shape);
  if (!channelwise) return std::nullopt;
  std::optional<Convolver> gradient = ChannelwiseGradient(element, *channelwise);
  if (!gradient || shape.group_outputs() == 1) return gradient;
  const size_t count = shape.batch * shape.height.input * shape.width.input * shape.input_channels;
  return AddingRepeats(element, count, shape.group_outputs(), *std::move(gradient));
}

}  // namespace runnel::internal
