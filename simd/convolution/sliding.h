#pragma once

#include <optional>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/convolution/sliding_tiles.h"
#include "runnel/simd/gemm/layer_output.h"

namespace runnel::internal::simd {

// A convolution of floats with few output channels, or few input channels. A GEMM tile that is one
// vector wide loads an input for each multiply-add, and may fill few of its lanes. Here a tile
// slides along a line instead, and each input that it loads serves the filter's whole width.
//
// A result's bits do not depend on how the work is cut. Immutable, and safe to use from many
// threads.
class SlidingConvolution {
 public:
  // Nothing if there are groups or planes, if the lines are short, or if the filter is large.
  static std::optional<SlidingConvolution> For(const ConvolutionShape& shape);

  // A rough time for one output pixel, in multiply-adds of a vector.
  double cost() const;
  // Each line is cut into strips.
  size_t strips() const { return strips_; }
  size_t packed_floats() const { return vectors_ * steps_ * tiles_.taps * tiles_.lanes; }
  size_t scratch_bytes() const;

  // If `scale` is not null, it multiplies each output channel. `packed` is aligned.
  void Pack(const float* filter, const float* scale, float* packed) const;

  // `lines` are counted through the batch, and `output` is that of the whole layer. Its residual
  // may be its data. `scratch` is aligned.
  void Convolve(const float* image, const float* packed, IndexRange lines, IndexRange strips,
                const LayerOutput& output, void* scratch) const;

 private:
  class Lines;

  SlidingConvolution(const ConvolutionShape& shape, const SlidingTiles& tiles);

  size_t outputs_per_vector() const { return tiles_.lanes / tiles_.interleave; }
  size_t line_floats() const { return groups_ * copied_pixels_ * kSlidingPixel; }
  size_t staging_floats() const { return strip_pixels_ * vectors_ * outputs_per_vector(); }
  // Calls visit(step, row of the filter, first tap, first channel).
  template <typename Visit>
  void ForEachStep(Visit visit) const;

  ConvolutionShape shape_;
  SlidingTiles tiles_;
  size_t vectors_;
  size_t steps_;
  size_t groups_;  // Of channels, in a copied line.
  size_t reach_;   // The lines from the filter's first to its last.
  size_t strips_;
  size_t strip_pixels_;  // At most.
  size_t copied_pixels_;
};

}  // namespace runnel::internal::simd
