// The inner loops of the direct convolutions, in which each lane multiplies by a weight of its own.
#pragma once

#include <cstddef>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/gemm/layer_output.h"

namespace runnel::internal::simd {

// Some results at adjacent positions along one axis. Each is a run of `length` elements: the
// channels of a pixel, or a piece of a line of a thin image.
//
// Each row of the table holds the addresses of the runs that one kernel's worth of taps slides
// over, so that padding needs no special case. The weights of the taps lie `pitch` apart, row after
// row, and repeat along a run with `period`. Each tap has enough of them for a vector to begin at
// any phase that occurs.
struct Segment {
  // Seven sums, seven weights and an input fit AVX2's registers, and seven divides the widths that
  // networks for 224 x 224 images have.
  static constexpr size_t kBlockPositions = 7;

  const void* const* table;
  size_t rows;
  size_t row_length;
  size_t positions;
  size_t length;
  size_t period;
  size_t pitch;
};

// For rows of `taps` adjacent taps that move by `stride` table entries for each position.
struct SegmentKernel {
  // The one for runs of `length` along `axis`. Where the filter does not fall into longer rows, or
  // has gaps, each tap is a row of its own, and the table has one entry for each position.
  static SegmentKernel For(Element element, const ConvolutionAxis& axis, size_t length);
  static size_t Lanes(Element element);

  bool Suits(const ConvolutionAxis& axis) const {
    return axis.filter % taps == 0 && axis.stride == stride && axis.dilation == 1;
  }
  size_t RowLength(size_t positions) const { return (positions - 1) * stride + taps; }

  size_t taps;
  size_t stride;
  // `output` has a row for each position, and its bias is laid out as a tap's weights are. It
  // applies no activation but a clamp.
  void (*convolve)(const Segment& segment, const void* weights, const LayerOutput& output);
  // Adds the gradient for the weights to `sums`. That for the results has runs `step` apart.
  void (*add_gradient)(const Segment& segment, const void* gradient, size_t step, void* sums);
};

}  // namespace runnel::internal::simd
