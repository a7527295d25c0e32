// The gradients of biases and of batch normalisation.

#include <algorithm>
#include <cmath>
#include <string>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/compute/window.h"
#include "runnel/ops/nn/channels.h"
#include "runnel/ops/nn/register.h"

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
  // In training the statistics depend on x too, which takes two terms from its gradient.
  void operator()(KernelContext& c) const {
    const int64_t count = channels.count();
    const float *g = c.input<float>(kGradient), *x = c.input<float>(kX);
    const float* mean = c.input<float>(kMean);
    float *for_scale = c.output<float>(kForScale), *for_offset = c.output<float>(kForOffset);
    double* const totals = c.scratch<double>();
    channels.Sum(c, g, x, mean, totals);

    auto* const factor = reinterpret_cast<float*>(totals + channels.count_totals());
    float *const shift = factor + count, *const slope = shift + count;
    const auto samples = static_cast<float>(channels.samples());
    for (const int64_t i : Watched(count)) {
      const float inverse = 1 / std::sqrt(c.input<float>(kVariance)[i] + epsilon);
      for_offset[i] = static_cast<float>(totals[i]);
      for_scale[i] = samples == 0 ? 0 : static_cast<float>(totals[count + i]) * inverse;
      factor[i] = c.input<float>(kScale)[i] * inverse;
      shift[i] = is_training ? for_offset[i] / samples : 0;
      slope[i] = is_training ? for_scale[i] * inverse / samples : -0.f;
    }
    float* const for_x = c.output<float>(kForX);
    if (is_training) return channels.FillGradient(c, g, x, {mean, shift, slope, factor}, for_x);
    // Neither subtracting 0 nor adding -0 changes any number.
    channels.Standardize(c, g, {shift, factor, slope}, for_x);
  }

  Channels channels;
  float epsilon;
  bool is_training;
};

absl::StatusOr<Kernel> BatchNormGrad(KernelSetup& s) {
  const Channels channels(s.input(kX), BatchNormLayout(s.attrs()).channel_dim());
  s.AllowInPlace(kGradient);
  s.ReserveScratch(channels.count_totals() * sizeof(double) + 3 * channels.count() * sizeof(float));
  return BatchNormGradKernel{channels, s.attr("epsilon").Float(), s.attr("is_training").Bool()};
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
}

}  // namespace runnel::internal
