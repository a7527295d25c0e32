// The passes over a tensor of floats that batch normalisation shares with its gradient.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/reduction/channel_sums.h"
#include "runnel/simd/reduction/normalize.h"

namespace runnel::internal {

// A tensor as [outer, channels, inner].
class Channels {
 public:
  Channels(const TensorShape& shape, int channel_dim);

  TensorShape shape() const { return {outer_, count_, inner_}; }
  int64_t count() const { return count_; }
  int64_t samples() const { return outer_ * inner_; }  // Of each channel.

  // `output` may be `input`.
  void Standardize(const KernelContext& c, const float* input, const simd::Standardization& by,
                   float* output, const simd::Activation& activation = {}) const;
  // `result` may be `gradient` or `x`.
  void FillGradient(const KernelContext& c, const float* gradient, const float* x,
                    const simd::StandardizationSlopes& by, float* result) const;

  // As simd::AddChannelSums. Sets the first count() of `totals` to the sums of `a`, and the next to
  // those of the products. It needs room for count_totals().
  void Sum(const KernelContext& c, const float* a, const float* x, const float* mean,
           double* totals) const;
  size_t count_totals() const { return 2 * parts_ * count_; }

 private:
  struct Block {
    simd::ChannelBlock layout;
    int64_t first;  // Its first element.
    int64_t channel;
    int64_t part;
    bool begins_part;  // Whether it is the first of its part and channels.
  };

  // Covers the tensor with blocks. Those of one part and channel come in order, on one thread.
  // `floats_each` counts what is read and written for an element.
  void ForEachBlock(const KernelContext& c, double floats_each,
                    absl::FunctionRef<void(const Block&)> visit) const;

  int64_t outer_;
  int64_t count_;
  int64_t inner_;
  int64_t parts_;  // Of `outer_`. They follow from the shape, so the bits do not depend on threads.
};

}  // namespace runnel::internal
