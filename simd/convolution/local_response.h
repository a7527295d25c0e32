// The inner loops of local response normalisation: x / (bias + alpha * s) ^ beta, where s sums the
// squares of the channels within `radius`.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// Each function does `count` elements of a flat array of pixels, of which the first is channel
// `channel`. `squares` and `slopes` are read, but not used, outside those pixels: they must have
// margin() floats before and after them.
struct LocalResponse {
  size_t margin() const { return radius + 16; }  // And the widest vector.

  void Normalize(size_t channel, size_t count, const float* squares, const float* x,
                 float* y) const;

  // The gradient for x, given `gradient` for y, in two steps. The first sets `result` to what an
  // element gets from its own y, and `slopes` to what its neighbours get for each unit of their x.
  // A gradient of 0 gives nothing, even where the derivative is not finite.
  void StartGradient(size_t channel, size_t count, const float* squares, const float* x,
                     const float* y, const float* gradient, float* slopes, float* result) const;
  void FinishGradient(size_t channel, size_t count, const float* slopes, const float* x,
                      float* result) const;

  size_t depth;   // At most kMaxDepth.
  size_t radius;  // Less than the depth.
  float bias;
  float alpha;
  float beta;

  static constexpr size_t kMaxDepth = size_t{1} << 30;  // Lanes count channels in 32 bits.
};

}  // namespace runnel::internal::simd
