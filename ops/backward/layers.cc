// The gradients of biases, normalisation and fake quantisation.

#include <algorithm>
#include <cmath>
#include <vector>

#include "runnel/graph/shape_rules.h"
#include "runnel/ops/backward/register.h"
#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/ops/shared/reduction.h"
#include "runnel/ops/shared/window.h"

namespace runnel::internal {
namespace {

// A tensor as [outer, channels, inner].
TensorShape AroundAxis(const TensorShape& shape, int axis) {
  return {shape.Count(0, axis), shape.dim(axis), shape.Count(axis + 1)};
}

int BiasAxis(const AttrMap& attrs, int rank) {
  return attrs["data_format"].String() == "NCHW" ? 1 : rank - 1;
}

absl::Status BiasAddGradShape(ShapeContext& c) {
  const PartialShape& gradient = c.input(0);
  c.set_output(0, {gradient.dim(BiasAxis(c.attrs(), gradient.rank()))});
  return CheckRankAtLeast(gradient, 2, "out_backprop");
}

absl::StatusOr<Kernel> BiasAddGrad(KernelSetup& s) {
  const TensorShape shape = AroundAxis(s.input(0), BiasAxis(s.attrs(), s.input(0).rank()));
  return Reduction(ReductionKind::kSum, s.input_type(0), shape, {0, 2}).ToKernel(s);
}

enum BatchNormInput { kGradient, kX, kScale, kMean, kVariance };
enum BatchNormOutput { kForX, kForScale, kForOffset };

ImageLayout BatchNormLayout(const AttrMap& attrs) {
  return ImageLayout::Of(attrs, std::ssize(attrs["data_format"].String()) - 2);
}

absl::Status BatchNormGradShape(ShapeContext& c) {
  const ImageLayout layout = BatchNormLayout(c.attrs());
  RUNNEL_ASSIGN_OR_RETURN(PartialShape x, CommonShape(c, kGradient, kScale));
  RUNNEL_ASSIGN_OR_RETURN(x, WithRank(x, layout.rank(), "x"));
  PartialShape channels = {x.dim(layout.channel_dim())};
  constexpr const char* kNames[] = {"scale", "reserve_space_1", "reserve_space_2"};
  for (int i = kScale; i <= kVariance; ++i) {
    if (!c.input(i).IsCompatibleWith(channels)) {
      return InvalidArgument(kNames[i - kScale], " must be ", channels, " for an x of ", x,
                             ", got ", c.input(i));
    }
    channels = MergeShapes(channels, c.input(i));
  }
  x.set_dim(layout.channel_dim(), channels.dim(0));
  c.set_output(kForX, x);
  for (int i = 1; i < c.num_outputs(); ++i) {
    c.set_output(i, i <= kForOffset ? channels : PartialShape{0});
  }
  return absl::OkStatus();
}

struct BatchNormGradKernel {
  // Sets each element of the output to element(its index, its channel).
  template <typename Element>
  void Fill(const KernelContext& c, Element element) const {
    if (shape.num_elements() == 0) return;
    float* const output = c.output<float>(kForX);
    const size_t channels = shape.dim(1), inner = shape.dim(2);
    const size_t length = inner == 1 ? channels : inner;
    c.ParallelFor(shape.num_elements() / length, 2 + 0.3 * length, [&](size_t row, size_t end) {
      for (; row < end; ++row) {
        const size_t at = row * length, channel = row % channels;
        if (inner == 1) {
          Generate<Cost::kCheap>(output + at, length, [=](size_t i) { return element(at + i, i); });
        } else {
          Generate<Cost::kCheap>(output + at, length,
                                 [=](size_t i) { return element(at + i, channel); });
        }
      }
    });
  }

  // In training the statistics depend on x too, which takes two terms from its gradient.
  void operator()(KernelContext& c) const {
    const int64_t channels = shape.dim(1);
    const float *g = c.input<float>(kGradient), *x = c.input<float>(kX);
    const float* mean = c.input<float>(kMean);
    float *for_scale = c.output<float>(kForScale), *for_offset = c.output<float>(kForOffset);
    sum.Run(c, g, for_offset, c.scratch());
    Fill(c, [=](size_t i, size_t channel) { return g[i] * (x[i] - mean[channel]); });
    sum.Run(c, c.output(kForX), for_scale, c.scratch());

    auto* const factor = reinterpret_cast<float*>(c.scratch<char>() + sum.scratch_bytes());
    float *const shift = factor + channels, *const slope = shift + channels;
    const auto samples = static_cast<float>(shape.dim(0) * shape.dim(2));
    for (int64_t i = 0; i < channels; ++i) {
      const float inverse = 1 / std::sqrt(c.input<float>(kVariance)[i] + epsilon);
      for_scale[i] = samples == 0 ? 0 : for_scale[i] * inverse;
      factor[i] = c.input<float>(kScale)[i] * inverse;
      shift[i] = for_offset[i] / samples;
      slope[i] = for_scale[i] * inverse / samples;
    }
    if (!is_training) return Fill(c, [=](size_t i, size_t k) { return g[i] * factor[k]; });
    Fill(c, [=](size_t i, size_t k) {
      return (g[i] - shift[k] - (x[i] - mean[k]) * slope[k]) * factor[k];
    });
  }

  TensorShape shape;
  Reduction sum;
  float epsilon;
  bool is_training;
};

absl::StatusOr<Kernel> BatchNormGrad(KernelSetup& s) {
  const TensorShape shape = AroundAxis(s.input(kX), BatchNormLayout(s.attrs()).channel_dim());
  BatchNormGradKernel kernel{shape, Reduction(ReductionKind::kSum, DT_FLOAT, shape, {0, 2}),
                             s.attr("epsilon").Float(), s.attr("is_training").Bool()};
  s.ReserveScratch(kernel.sum.scratch_bytes() + 3 * shape.dim(1) * sizeof(float));
  return kernel;
}

void DefineBatchNormGrad(OpRegistry& registry, int version) {
  const std::string suffix = version == 1 ? "" : Text("V", version);
  const char* const statistic = version == 1 ? ": T" : ": U";
  const int reserves = version == 3 ? 3 : 2;
  OpBuilder op = registry.Define("FusedBatchNormGrad" + suffix);
  op.Doc(Text("Gives the gradients of FusedBatchNorm", suffix, " for x, the scale and the offset."))
      .Input("y_backprop: T")
      .Input("x: T")
      .Input(version == 1 ? "scale: T" : "scale: float")
      .Output("x_backprop: T")
      .Output(Text("scale_backprop", statistic))
      .Output(Text("offset_backprop", statistic))
      .Attr(version == 1 ? "T: {float}" : "T: {half, bfloat16, float}");
  for (int i = 1; i <= reserves + 2; ++i) {
    const std::string spec = Text("reserve_space_", i, statistic);
    i <= reserves ? op.Input(spec) : op.Output(spec);
  }
  if (version > 1) op.Attr("U: {float}");
  op.Attr("epsilon: float = 0.0001")
      .Attr(Text("data_format: {'NHWC', 'NCHW'", version == 3 ? ", 'NDHWC', 'NCDHW'" : "",
                 "} = 'NHWC'"))
      .Attr("is_training: bool = true")
      .ComputesInFloat()
      .Shape(BatchNormGradShape)
      .Kernel(BatchNormGrad);
}

absl::Status LocalResponseGradShape(ShapeContext& c) {
  if (const int64_t radius = c.attr("depth_radius").Int(); radius < 0) {
    return InvalidArgument("depth_radius cannot be negative, got ", radius);
  }
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, 3));
  RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 4, "each input"));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

struct LocalResponseGradKernel {
  void operator()(KernelContext& c) const {
    c.ParallelFor(pixels, (20.0 + 2 * radius) * depth, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * depth; at < end * depth; at += depth) {
        OfPixel(c.input<float>(0) + at, c.input<float>(1) + at, c.input<float>(2) + at,
                c.output<float>() + at);
      }
    });
  }

  void OfPixel(const float* g, const float* x, const float* y, float* result) const {
    std::fill_n(result, depth, 0.f);
    for (int64_t j = 0; j < depth; ++j) {
      const int64_t first = std::max<int64_t>(0, j - radius), end = std::min(depth, j + radius + 1);
      float squares = 0;
      for (int64_t k = first; k < end; ++k) squares += x[k] * x[k];
      const float norm = bias + alpha * squares;
      const float slope = -2 * alpha * beta * y[j] * g[j] / norm;
      for (int64_t k = first; k < end; ++k) result[k] += slope * x[k];
      result[j] += g[j] * std::pow(norm, -beta);
    }
  }

  int64_t pixels, depth, radius;
  float bias, alpha, beta;
};

absl::StatusOr<Kernel> LocalResponseGrad(KernelSetup& s) {
  const int64_t depth = s.input(0).dim(-1);
  return LocalResponseGradKernel{s.input(0).Count(0, -1),
                                 depth,
                                 std::min(depth, s.attr("depth_radius").Int()),
                                 s.attr("bias").Float(),
                                 s.attr("alpha").Float(),
                                 s.attr("beta").Float()};
}

// Where the range of a fake quantisation comes from.
enum class Range { kAttrs, kScalars, kChannels };

absl::Status FakeQuantGradientShape(Range range, ShapeContext& c) {
  if (const int64_t bits = c.attr("num_bits").Int(); bits < 2 || bits > 16) {
    return InvalidArgument("num_bits must lie in [2, 16], got ", bits);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, 2));
  c.set_output(0, shape);
  if (range == Range::kAttrs) {
    if (c.attr("min").Float() < c.attr("max").Float()) return absl::OkStatus();
    return InvalidArgument("min must be below max, got ", c.attr("min"), " and ", c.attr("max"));
  }
  const bool per_channel = range == Range::kChannels;
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, per_channel, "inputs"));
  const PartialShape bounds = per_channel ? PartialShape{shape.dim(-1)} : PartialShape::Scalar();
  for (int i = 2; i < 4; ++i) {
    if (!c.input(i).IsCompatibleWith(bounds)) {
      return InvalidArgument(i == 2 ? "min" : "max", " must be ", bounds, " for inputs of ", shape,
                             ", got ", c.input(i));
    }
    c.set_output(i - 1, MergeShapes(bounds, c.input(i)));
  }
  return absl::OkStatus();
}

// The gradient goes to an input that lies within the range, and else to the bound that it passes.
struct FakeQuantGradientKernel {
  struct Channel {
    float low, high;
    double below = 0, above = 0;
  };

  // The range is shifted until 0 is one of the levels. An empty one at 0 passes everything.
  Channel Nudged(float min, float max) const {
    if (min == 0 && max == 0) return {-INFINITY, INFINITY};
    const float step = (max - min) / (last_level - first_level);
    const float zero = std::round(std::clamp(first_level - min / step, first_level, last_level));
    return {(first_level - zero) * step, (last_level - zero) * step};
  }

  void operator()(KernelContext& c) const {
    Channel* const ranges = c.scratch<Channel>();
    for (int64_t k = 0; k < channels; ++k) {
      ranges[k] = has_bounds ? Nudged(c.input<float>(2)[k], c.input<float>(3)[k])
                             : Nudged(attr_min, attr_max);
    }
    const float *g = c.input<float>(0), *x = c.input<float>(1);
    for (int64_t i = 0, k = 0; i < count; ++i, k = k + 1 == channels ? 0 : k + 1) {
      Channel& range = ranges[k];
      range.below += x[i] < range.low ? g[i] : 0;
      range.above += x[i] > range.high ? g[i] : 0;
      c.output<float>()[i] = x[i] >= range.low && x[i] <= range.high ? g[i] : 0;
    }
    for (int64_t k = 0; has_bounds && k < channels; ++k) {
      c.output<float>(1)[k] = static_cast<float>(ranges[k].below);
      c.output<float>(2)[k] = static_cast<float>(ranges[k].above);
    }
  }

  int64_t count, channels;
  bool has_bounds;
  float first_level, last_level, attr_min, attr_max;
};

absl::StatusOr<Kernel> FakeQuantGradient(KernelSetup& s) {
  const bool has_bounds = s.num_inputs() > 2;
  const int64_t channels = has_bounds ? s.input(2).num_elements() : 1;
  s.ReserveScratch(channels * sizeof(FakeQuantGradientKernel::Channel));
  return FakeQuantGradientKernel{s.input(0).num_elements(),
                                 channels,
                                 has_bounds,
                                 static_cast<float>(s.attr("narrow_range").Bool()),
                                 static_cast<float>((1 << s.attr("num_bits").Int()) - 1),
                                 s.attr("min").Float(),
                                 s.attr("max").Float()};
}

void DefineFakeQuantGradient(OpRegistry& registry, absl::string_view forward, Range range) {
  OpBuilder op = registry.Define(Text(forward, "Gradient"));
  op.Doc(Text("Gives the gradient of ", forward, ", as if it clipped but did not round."))
      .Input("gradients: float")
      .Input("inputs: float");
  if (range == Range::kAttrs) {
    op.Output("backprops: float").Attr("min: float = -6.0").Attr("max: float = 6.0");
  } else {
    op.Input("min: float").Input("max: float").Output("backprops_wrt_input: float");
    op.Output("backprop_wrt_min: float").Output("backprop_wrt_max: float");
  }
  op.Attr("num_bits: int = 8")
      .Attr("narrow_range: bool = false")
      .ShapeClosure([range](ShapeContext& c) { return FakeQuantGradientShape(range, c); })
      .Kernel(FakeQuantGradient);
}

}  // namespace

void RegisterBackwardLayerOps(OpRegistry& registry) {
  registry.Define("BiasAddGrad")
      .Doc("Gives the gradient of BiasAdd for its bias: the sum for each channel.")
      .Input("out_backprop: T")
      .Output("output: T")
      .Attr("T: {numbertype}")
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")
      .ComputesInFloat()
      .Shape(BiasAddGradShape)
      .Kernel(BiasAddGrad);
  for (const int version : {1, 2, 3}) DefineBatchNormGrad(registry, version);
  registry.Define("LRNGrad")
      .Doc("Gives the gradient of LRN.")
      .Input("input_grads: T")
      .Input("input_image: T")
      .Input("output_image: T")
      .Output("output: T")
      .Attr("depth_radius: int = 5")
      .Attr("bias: float = 1.0")
      .Attr("alpha: float = 1.0")
      .Attr("beta: float = 0.5")
      .Attr("T: {half, bfloat16, float} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(LocalResponseGradShape)
      .Kernel(LocalResponseGrad);
  DefineFakeQuantGradient(registry, "FakeQuantWithMinMaxArgs", Range::kAttrs);
  DefineFakeQuantGradient(registry, "FakeQuantWithMinMaxVars", Range::kScalars);
  DefineFakeQuantGradient(registry, "FakeQuantWithMinMaxVarsPerChannel", Range::kChannels);
}

}  // namespace runnel::internal
