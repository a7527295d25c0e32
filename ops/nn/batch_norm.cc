// FusedBatchNorm: each channel is standardised, by given statistics or by those of the batch.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/compute/window.h"
#include "runnel/ops/nn/channels.h"
#include "runnel/ops/nn/register.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

enum Input { kX, kScale, kOffset, kMean, kVariance };
enum Output { kY, kNewMean, kNewVariance, kUsedMean, kUsedVariance, kSpare };

ImageLayout LayoutOf(const AttrMap& attrs) {
  return ImageLayout::Of(attrs, static_cast<int>(attrs["data_format"].String().size()) - 2);
}

// The weight of the batch's statistics against the given ones. Where it is 1, those are not read.
float BatchWeight(const AttrMap& attrs) {
  return attrs["is_training"].Bool() ? attrs["exponential_avg_factor"].Float() : 0;
}

absl::Status BatchNormShape(ShapeContext& c) {
  const ImageLayout layout = LayoutOf(c.attrs());
  RUNNEL_ASSIGN_OR_RETURN(PartialShape x, WithRank(c.input(kX), layout.rank(), "x"));
  int64_t channels = x.dim(layout.channel_dim());
  constexpr const char* kNames[] = {"x", "scale", "offset", "mean", "variance"};
  for (int i = kScale; i <= (BatchWeight(c.attrs()) == 1 ? kOffset : kVariance); ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 1, kNames[i]));
    if (!DimsAgree(channels, c.input(i).dim(0))) {
      return InvalidArgument(kNames[i], " must have an element for each of the ", channels,
                             " channels of ", x, ", got shape ", c.input(i));
    }
    channels = MergeDims(channels, c.input(i).dim(0));
  }
  x.set_dim(layout.channel_dim(), channels);
  c.set_output(kY, std::move(x));
  for (int i = kNewMean; i <= kUsedVariance; ++i) c.set_output(i, {channels});
  if (c.num_outputs() > kSpare) c.set_output(kSpare, PartialShape::Scalar());
  return absl::OkStatus();
}

struct Layer {
  void ComputeFactors(const float* scale, const float* variance, float* factors) const {
    for (const int64_t i : Watched(channels.count())) {
      factors[i] = scale[i] / std::sqrt(variance[i] + epsilon);
    }
  }

  Channels channels;
  float epsilon;
  bool has_spare_output;
};

Kernel InferenceKernel(KernelSetup& s, const Layer& layer) {
  for (const int output : {kNewMean, kUsedMean}) s.ViewOutput(output, kMean);
  for (const int output : {kNewVariance, kUsedVariance}) s.ViewOutput(output, kVariance);
  std::vector<float> constant_factors;
  if (s.constant(kScale) != nullptr && s.constant(kVariance) != nullptr) {
    constant_factors.resize(layer.channels.count());
    layer.ComputeFactors(s.constant(kScale)->flat<float>().data(),
                         s.constant(kVariance)->flat<float>().data(), constant_factors.data());
  } else {
    s.ReserveScratch(layer.channels.count() * sizeof(float));
  }
  return [layer, constant_factors = std::move(constant_factors)](KernelContext& c) {
    if (layer.has_spare_output) *c.output<float>(kSpare) = 0;
    if (layer.channels.count() == 0) return;
    const float* factors = constant_factors.data();
    if (constant_factors.empty()) {
      layer.ComputeFactors(c.input<float>(kScale), c.input<float>(kVariance), c.scratch<float>());
      factors = c.scratch<float>();
    }
    layer.channels.Standardize(c, c.input<float>(kX),
                               {c.input<float>(kMean), factors, c.input<float>(kOffset)},
                               c.output<float>(kY));
  };
}

struct TrainingKernel {
  // The variance is taken from the deviations, in a pass of its own.
  void operator()(KernelContext& c) const {
    const Channels& channels = layer.channels;
    if (layer.has_spare_output) *c.output<float>(kSpare) = 0;
    if (channels.count() == 0) return;
    const float* x = c.input<float>(kX);
    float* mean = c.output<float>(kUsedMean);
    float* variance = c.output<float>(kUsedVariance);
    auto* factors = reinterpret_cast<float*>(c.scratch<std::byte>() + sums_bytes);

    means.Run(c, x, mean, c.scratch());
    channels.Sum(c, nullptr, x, mean, c.scratch<double>());
    const double* squares = c.scratch<double>() + channels.count();
    for (const int64_t i : Watched(channels.count())) {
      variance[i] = static_cast<float>(squares[i] / static_cast<double>(channels.samples()));
    }
    layer.ComputeFactors(c.input<float>(kScale), variance, factors);
    channels.Standardize(c, x, {mean, factors, c.input<float>(kOffset)}, c.output<float>(kY));

    const auto samples = static_cast<float>(channels.samples());
    Blend(c, mean, 1, kMean, kNewMean);
    Blend(c, variance, samples / std::max(1.f, samples - 1), kVariance, kNewVariance);
  }

  // Moves a running statistic towards the batch's, which `correction` frees of its bias.
  void Blend(const KernelContext& c, const float* batch, float correction, Input old,
             Output blended) const {
    for (const int64_t i : Watched(layer.channels.count())) {
      const float kept = weight == 1 ? 0 : (1 - weight) * c.input<float>(old)[i];
      c.output<float>(blended)[i] = kept + weight * correction * batch[i];
    }
  }

  Layer layer;
  float weight;
  Reduction means;
  size_t sums_bytes =
      AlignUp(std::max(means.scratch_bytes(), layer.channels.count_totals() * sizeof(double)));
};

absl::StatusOr<Kernel> BatchNorm(KernelSetup& s) {
  const Layer layer{Channels(s.input(kX), LayoutOf(s.attrs()).channel_dim()),
                    s.attr("epsilon").Float(), s.num_outputs() > kSpare};
  s.AllowInPlace(kX);
  if (!s.attr("is_training").Bool()) return InferenceKernel(s, layer);
  TrainingKernel kernel{layer, BatchWeight(s.attrs()),
                        Reduction(ReductionKind::kMean, DT_FLOAT, layer.channels.shape(), {0, 2})};
  s.ReserveScratch(kernel.sums_bytes + layer.channels.count() * sizeof(float));
  return kernel;
}

// `statistic` is the attr that gives the type of all but x and y.
OpBuilder Define(OpRegistry& registry, absl::string_view name, absl::string_view statistic) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T").Output("y: T");
  for (const char* input : {"scale", "offset", "mean", "variance"}) {
    op.Input(Text(input, ": ", statistic));
  }
  for (const char* output :
       {"batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2"}) {
    op.Output(Text(output, ": ", statistic));
  }
  op.Attr("epsilon: float = 0.0001")
      .Attr("exponential_avg_factor: float = 1.0")
      .Attr("is_training: bool = true")
      .ComputesInFloat()
      .Shape(BatchNormShape)
      .Kernel(BatchNorm);
  return op;
}

}  // namespace

void RegisterBatchNormOps(OpRegistry& registry) {
  constexpr absl::string_view kImageFormats = "data_format: {'NHWC', 'NCHW'} = 'NHWC'";
  Define(registry, "FusedBatchNorm", "T")
      .Doc("Normalises each channel by the given mean and variance, or in training by the batch's.")
      .Attr("T: {float}")
      .Attr(kImageFormats);
  Define(registry, "FusedBatchNormV2", "U")
      .Doc("Is FusedBatchNorm for images that may be half or bfloat16.")
      .Attr("T: {half, bfloat16, float}")
      .Attr("U: {float}")
      .Attr(kImageFormats);
  Define(registry, "FusedBatchNormV3", "U")
      .Doc("Is FusedBatchNormV2 for volumes as well as images.")
      .Output("reserve_space_3: U")
      .Attr("T: {half, bfloat16, float}")
      .Attr("U: {bfloat16, float}")
      .Attr("data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'");
}

}  // namespace runnel::internal
