// BatchNormWithGlobalNormalization, the batch norm of TensorFlow's first graphs, and its gradient.
// Channels come last, and the statistics are always given.

#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/nn/channels.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

enum InputIndex { kX, kMean, kVariance, kOffset, kScale, kScaleInGradient = 3, kGradient = 4 };
enum OutputIndex { kForX, kForMean, kForVariance, kForOffset, kForScale };

absl::Status GlobalNormShape(ShapeContext& c) {
  const bool is_gradient = c.num_outputs() > 1;
  RUNNEL_ASSIGN_OR_RETURN(PartialShape x, WithRank(c.input(kX), 4, "t"));
  if (is_gradient) {
    if (!x.IsCompatibleWith(c.input(kGradient))) {
      return InvalidArgument("t and backprop must have one shape, got ", x, " and ",
                             c.input(kGradient));
    }
    x = MergeShapes(x, c.input(kGradient));
  }
  const char* const names[] = {"t", "m", "v", is_gradient ? "gamma" : "beta", "gamma"};
  for (int i = kMean; i <= (is_gradient ? kScaleInGradient : kScale); ++i) {
    if (!c.input(i).IsCompatibleWith({x.dim(3)})) {
      return InvalidArgument(names[i], " must have an element for each channel of ", x,
                             ", got shape ", c.input(i));
    }
    x.set_dim(3, MergeDims(x.dim(3), c.input(i).dim(0)));
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i == kForX ? x : x.Subshape(3));
  return absl::OkStatus();
}

template <typename T>
struct GlobalNorm {
  void operator()(KernelContext& c) const {
    const int64_t count = channels.count();
    T* const factors = c.scratch<T>();
    for (const int64_t i : Watched(count)) {
      factors[i] = 1 / std::sqrt(c.input<T>(kVariance)[i] + epsilon);
      if (is_gradient) c.output<T>(kForScale)[i] = factors[i];
      if (scales) factors[i] *= c.input<T>(is_gradient ? kScaleInGradient : kScale)[i];
    }
    is_gradient ? Backward(c, factors) : Forward(c, factors);
  }

  void Forward(const KernelContext& c, const T* factors) const {
    const T *const x = c.input<T>(kX), *const mean = c.input<T>(kMean),
                   *const offset = c.input<T>(kOffset);
    if constexpr (std::is_same_v<T, float>) {
      channels.Standardize(c, x, {mean, factors, offset}, c.output<T>());
    } else {
      Map(c, [&](int64_t at, int64_t i) { return (x[at] - mean[i]) * factors[i] + offset[i]; });
    }
  }

  // The output for the scale holds the inverse of the standard deviation so far.
  void Backward(const KernelContext& c, const T* factors) const {
    const T *const x = c.input<T>(kX), *const mean = c.input<T>(kMean),
                   *const gradient = c.input<T>(kGradient);
    const int64_t count = channels.count();
    double* const sums = c.scratch<double>() + count;
    double* const products = sums + count;
    if (std::is_same_v<T, float> && channels.samples() > 0) {
      channels.Sum(c, c.input<float>(kGradient), c.input<float>(kX), c.input<float>(kMean), sums);
    } else {
      WatchedFill(sums, 2 * count);
      for (int64_t at = 0; at < channels.samples() * count; at += count) {
        for (const int64_t i : Watched(count)) {
          sums[i] += gradient[at + i];
          products[i] += gradient[at + i] * (x[at + i] - mean[i]);
        }
      }
    }
    for (const int64_t i : Watched(count)) {
      const auto sum = static_cast<T>(sums[i]), product = static_cast<T>(products[i]);
      c.output<T>(kForOffset)[i] = sum;
      c.output<T>(kForMean)[i] = -sum * factors[i];
      c.output<T>(kForVariance)[i] =
          product * (factors[i] / -2 / (c.input<T>(kVariance)[i] + epsilon));
      c.output<T>(kForScale)[i] = scales ? product * c.output<T>(kForScale)[i] : 0;
    }
    Map(c, [&](int64_t at, int64_t i) { return gradient[at] * factors[i]; });
  }

  // Sets each element of output 0 to value(its position, its channel).
  template <typename Value>
  void Map(const KernelContext& c, Value value) const {
    const int64_t count = channels.count();
    c.ParallelFor(channels.samples(), 0.5 * count, [&](int64_t begin, int64_t end) {
      T* const output = c.output<T>();
      for (int64_t at = begin * count; at < end * count; at += count) {
        for (const int64_t i : Watched(count, 1)) output[at + i] = value(at + i, i);
      }
    });
  }

  Channels channels;
  T epsilon;
  bool scales;
  bool is_gradient;
};

absl::StatusOr<Kernel> MakeGlobalNorm(KernelSetup& s) {
  const Channels channels(s.input(kX), 3);
  const float epsilon = s.attr("variance_epsilon").Float();
  const bool scales = s.attr("scale_after_normalization").Bool(), is_gradient = s.num_outputs() > 1;
  s.ReserveScratch((3 * channels.count() + (is_gradient ? channels.count_totals() : 0)) *
                   sizeof(double));
  if (!is_gradient) s.AllowInPlace(kX);
  if (s.input_type(kX) == DT_FLOAT)
    return GlobalNorm<float>{channels, epsilon, scales, is_gradient};
  return GlobalNorm<double>{channels, epsilon, scales, is_gradient};
}

OpBuilder DefineGlobalNorm(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("t: T").Input("m: T").Input("v: T").Attr("T: floattype");
  op.Attr("variance_epsilon: float").Attr("scale_after_normalization: bool");
  op.ComputesInFloat().Shape(GlobalNormShape).Kernel(MakeGlobalNorm);
  return op;
}

}  // namespace

void RegisterGlobalNormOps(OpRegistry& registry) {
  DefineGlobalNorm(registry, "BatchNormWithGlobalNormalization")
      .Doc(
          "Normalises each channel by the given mean and variance, in graphs from before "
          "FusedBatchNorm.")
      .Input("beta: T")
      .Input("gamma: T")
      .Output("result: T");
  DefineGlobalNorm(registry, "BatchNormWithGlobalNormalizationGrad")
      .Doc("Gives the gradients of BatchNormWithGlobalNormalization for its five inputs.")
      .Input("gamma: T")
      .Input("backprop: T")
      .Output("dx: T")
      .Output("dm: T")
      .Output("dv: T")
      .Output("db: T")
      .Output("dg: T");
}

}  // namespace runnel::internal
