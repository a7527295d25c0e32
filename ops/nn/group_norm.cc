// The op that group and instance normalisation are rewritten to.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/nn/channels.h"
#include "runnel/ops/nn/register.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

enum Input { kX, kScale, kOffset };

struct GroupNorm {
  size_t totals_bytes() const { return AlignUp(channels.count_totals() * sizeof(double)); }
  size_t bytes_each() const {
    return totals_bytes() + AlignUp(2 * channels.count() * sizeof(float));
  }

  void operator()(KernelContext& c) const {
    // Few images share the threads within each pass instead.
    const int64_t size = channels.shape().num_elements();
    const int64_t together = images < 4 * c.num_threads() ? images : 1;
    c.ParallelFor(images / together, 0.3 * size * together, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin * together; i < end * together; ++i) {
        Normalize(c, c.input<float>(kX) + i * size, c.scratch<char>() + i * bytes_each(),
                  c.output<float>() + i * size);
      }
    });
  }

  // Calls `take` with each channel, and the mean of `sums` over all samples of its group.
  void ForEachMean(const double* sums, absl::FunctionRef<void(int64_t, double)> take) const {
    for (int64_t first = 0; first < channels.count(); first += group) {
      const double mean = std::accumulate(sums + first, sums + first + group, 0.0) /
                          static_cast<double>(group * channels.samples());
      for (int64_t i = first; i < first + group; ++i) take(i, mean);
    }
  }

  // The variance is taken from the deviations, in a pass of its own.
  void Normalize(const KernelContext& c, const float* x, char* scratch, float* y) const {
    auto* const totals = reinterpret_cast<double*>(scratch);
    auto* const means = reinterpret_cast<float*>(scratch + totals_bytes());
    float* const factors = means + channels.count();
    std::fill_n(means, channels.count(), 0.f);
    channels.Sum(c, nullptr, x, means, totals);
    ForEachMean(totals, [&](int64_t i, double mean) { means[i] = static_cast<float>(mean); });
    channels.Sum(c, nullptr, x, means, totals);
    ForEachMean(totals + channels.count(), [&](int64_t i, double variance) {
      factors[i] = c.input<float>(kScale)[i] / std::sqrt(static_cast<float>(variance) + epsilon);
    });
    channels.Standardize(c, x, {means, factors, c.input<float>(kOffset)}, y, activation);
  }

  int64_t images;
  Channels channels;  // Of one image.
  int64_t group;
  float epsilon;
  simd::Activation activation;
};

Kernel MakeGroupNorm(KernelSetup& s) {
  const std::vector<int64_t>& sizes = s.attr("sizes").Ints();
  const GroupNorm kernel = {sizes[0], Channels({sizes[1], sizes[2], sizes[3]}, 1),
                            s.attr("group").Int(), s.attr("epsilon").Float(),
                            Epilogue(s.attrs()).activation};
  s.AllowInPlace(kX);
  s.ReserveScratch(kernel.images * kernel.bytes_each());
  s.set_flops(8.0 * s.input(kX).num_elements());
  return kernel;
}

}  // namespace

void RegisterGroupNormOp(OpRegistry& registry) {
  // x is viewed as [images, outer, channels, inner], which are the `sizes`. `group` adjacent
  // channels of an image share their statistics.
  Epilogue::DeclareActivation(
      registry.Define("_GroupNorm")
          .Doc("Gives each group of an image's channels mean 0 and variance 1, then scales, shifts "
               "and activates each channel.")
          .Input("x: float")
          .Input("scale: float")
          .Input("offset: float")
          .Output("y: float")
          .Attr("sizes: list(int) >= 4")
          .Attr("group: int >= 1")
          .Attr("epsilon: float")
          .Shape(UnchangedShape)
          .Kernel(MakeGroupNorm));
}

}  // namespace runnel::internal
