// FusedBatchNorm: each channel is standardised, by given statistics or by those of the batch.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/compute/window.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/reduction/normalize.h"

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

// x as [outer, channels, inner].
struct Channels {
  // A longer row is done in parts, between which the run can stop.
  static constexpr int64_t kLongRow = 1 << 16;

  void Standardize(const KernelContext& c, const float* input, const simd::Standardization& by,
                   float* output) const {
    if (outer * count * inner == 0) return;
    if (inner == 1) {
      return c.ParallelFor(outer, 2 + 0.15 * count, [&](int64_t begin, int64_t end) {
        if (count <= kLongRow) {
          return simd::StandardizeColumns(input + begin * count, by, output + begin * count,
                                          end - begin, count);
        }
        for (int64_t first = begin * count; first < end * count; first += count) {
          for (const auto [at, size] : Pieces(count, 1)) {
            simd::StandardizeColumns(input + first + at,
                                     {by.mean + at, by.scale + at, by.offset + at},
                                     output + first + at, 1, size);
          }
        }
      });
    }
    c.ParallelFor(outer * count, 2 + 0.15 * inner, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t first = begin % count;
        const int64_t rows = inner > kLongRow ? 1 : std::min(end - begin, count - first);
        for (int64_t at = 0; at < inner; at += kLongRow) {
          const int64_t size = std::min(kLongRow, inner - at);
          NoteWork(static_cast<double>(size));
          simd::StandardizeRows(input + begin * inner + at,
                                {by.mean + first, by.scale + first, by.offset + first},
                                output + begin * inner + at, rows, size);
        }
        begin += rows;
      }
    });
  }

  void ComputeFactors(const float* scale, const float* variance, float* factors) const {
    for (const int64_t i : Watched(count)) factors[i] = scale[i] / std::sqrt(variance[i] + epsilon);
  }

  int64_t outer;
  int64_t count;
  int64_t inner;
  float epsilon;
  bool has_spare_output;
};

Kernel InferenceKernel(KernelSetup& s, const Channels& channels) {
  for (const int output : {kNewMean, kUsedMean}) s.ViewOutput(output, kMean);
  for (const int output : {kNewVariance, kUsedVariance}) s.ViewOutput(output, kVariance);
  s.AllowInPlace(kX);
  std::vector<float> constant_factors;
  if (s.constant(kScale) != nullptr && s.constant(kVariance) != nullptr) {
    constant_factors.resize(channels.count);
    channels.ComputeFactors(s.constant(kScale)->flat<float>().data(),
                            s.constant(kVariance)->flat<float>().data(), constant_factors.data());
  } else {
    s.ReserveScratch(channels.count * sizeof(float));
  }
  return [channels, constant_factors = std::move(constant_factors)](KernelContext& c) {
    if (channels.has_spare_output) *c.output<float>(kSpare) = 0;
    if (channels.count == 0) return;
    const float* factors = constant_factors.data();
    if (constant_factors.empty()) {
      channels.ComputeFactors(c.input<float>(kScale), c.input<float>(kVariance),
                              c.scratch<float>());
      factors = c.scratch<float>();
    }
    channels.Standardize(c, c.input<float>(kX),
                         {c.input<float>(kMean), factors, c.input<float>(kOffset)},
                         c.output<float>(kY));
  };
}

struct TrainingKernel {
  // The variance is taken from the deviations, which y holds meanwhile.
  void operator()(KernelContext& c) const {
    if (channels.has_spare_output) *c.output<float>(kSpare) = 0;
    if (channels.count == 0) return;
    float* y = c.output<float>(kY);
    float* mean = c.output<float>(kUsedMean);
    float* variance = c.output<float>(kUsedVariance);
    auto* factors = reinterpret_cast<float*>(c.scratch<std::byte>() + reduction_bytes);
    float* zeros = factors + channels.count;
    WatchedFill(factors, channels.count, 1.f);
    WatchedFill(zeros, channels.count, 0.f);

    means.Run(c, c.input(kX), mean, c.scratch());
    channels.Standardize(c, c.input<float>(kX), {mean, factors, zeros}, y);
    mean_squares.Run(c, y, variance, c.scratch());
    channels.ComputeFactors(c.input<float>(kScale), variance, factors);
    channels.Standardize(c, y, {zeros, factors, c.input<float>(kOffset)}, y);

    const auto samples = static_cast<float>(channels.outer * channels.inner);
    Blend(c, mean, 1, kMean, kNewMean);
    Blend(c, variance, samples / std::max(1.f, samples - 1), kVariance, kNewVariance);
  }

  // Moves a running statistic towards the batch's, which `correction` frees of its bias.
  void Blend(const KernelContext& c, const float* batch, float correction, Input old,
             Output blended) const {
    for (const int64_t i : Watched(channels.count)) {
      const float kept = weight == 1 ? 0 : (1 - weight) * c.input<float>(old)[i];
      c.output<float>(blended)[i] = kept + weight * correction * batch[i];
    }
  }

  Channels channels;
  float weight;
  Reduction means;
  Reduction mean_squares;
  size_t reduction_bytes = std::max(means.scratch_bytes(), mean_squares.scratch_bytes());
};

absl::StatusOr<Kernel> BatchNorm(KernelSetup& s) {
  const TensorShape& x = s.input(kX);
  const int dimension = LayoutOf(s.attrs()).channel_dim();
  const Channels channels{x.Count(0, dimension), x.dim(dimension), x.Count(dimension + 1),
                          s.attr("epsilon").Float(), s.num_outputs() > kSpare};
  if (!s.attr("is_training").Bool()) return InferenceKernel(s, channels);

  const TensorShape shape{channels.outer, channels.count, channels.inner};
  TrainingKernel kernel{channels, BatchWeight(s.attrs()),
                        Reduction(ReductionKind::kMean, DT_FLOAT, shape, {0, 2}),
                        Reduction(ReductionKind::kMeanSquare, DT_FLOAT, shape, {0, 2})};
  s.ReserveScratch(kernel.reduction_bytes + 2 * channels.count * sizeof(float));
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
