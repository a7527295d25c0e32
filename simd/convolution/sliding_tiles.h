// The inner loops of SlidingConvolution.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// The lines that a tile reads are copies, in which a pixel is so many floats: some of its channels,
// or zeros. With that distance fixed, each load needs no address of its own.
inline constexpr size_t kSlidingPixel = 8;

// One vector of output channels, for some pixels of one line.
struct SlidingLine {
  // For each step, where the input of the first pixel begins. A step takes `interleave` channels
  // under `taps` adjacent taps, and has a vector of weights for each of those.
  const float* const* inputs;
  size_t steps;
  const float* weights;
  const float* bias;  // One vector, laid out as the weights are.
  float min;
  float max;
  size_t pixels;  // At least a tile's.
  // Each pixel gets lanes / interleave results. They lie `stride` apart if the interleave is 1, and
  // otherwise side by side.
  float* results;
  size_t stride;
};

struct SlidingTiles {
  // For a filter of this width and stride, and so many output channels. `slide` is null if the CPU
  // has no such tiles.
  static SlidingTiles For(size_t filter, size_t stride, size_t outputs);

  void (*slide)(const SlidingLine& line);
  // Copies `channels`, at most kSlidingPixel, of each of `pixels` that lie `stride` apart.
  void (*copy)(const float* from, size_t stride, size_t channels, size_t pixels, float* to);
  size_t lanes;
  size_t taps;
  // Where the output channels would leave half of a vector idle, or more, it has so many lanes for
  // each of them, which take adjacent input channels and are added up in the end.
  size_t interleave;
  size_t pixels;  // Of a tile.
};

}  // namespace runnel::internal::simd
