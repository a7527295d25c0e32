// The algorithms for the gradients of a convolution. They take channels last, and tensors that are
// not empty.
#pragma once

#include "runnel/ops/convolution/convolver.h"

namespace runnel::internal {

// The transpose of a convolution: it maps a tensor of the output's shape to one of the input's.
Convolver InputGradient(KernelSetup& s, const simd::ConvolutionShape& shape);

// One way to compute it, as a product with the windows of the output for each phase of the strides.
bool SuitsPhases(const simd::TileFamily& tiles, const simd::ConvolutionShape& shape);
// With tiles on bfloat16, the gradient has that type, and the filter and the result are floats.
Convolver PhaseConvolver(KernelSetup& s, const simd::TileFamily& tiles,
                         const simd::ConvolutionShape& shape);

struct FilterGradient {
  // For float or double.
  static FilterGradient For(DataType type, const simd::ConvolutionShape& shape);

  std::function<void(const KernelContext&, const void* image, const void* gradient, void* filter,
                     void* scratch)>
      run;
  size_t scratch_bytes = 0;
};

// The pixels of one line of the output whose windows have one tap inside the image.
struct TapRun {
  size_t count;
  size_t input_pixel;  // Under the first of them; the others follow at the stride.
  size_t output_pixel;
};

inline TapRun RunOfTap(const simd::ConvolutionShape& shape, size_t line, size_t tap) {
  const auto& [batch, planes, height, width, inputs, outputs, groups] = shape;
  const size_t plane = line / height.output, tap_line = tap / width.filter;
  const size_t z = planes.Position(plane % planes.output, tap_line / height.filter);
  const size_t y = height.Position(line % height.output, tap_line % height.filter);
  const simd::IndexRange inside = width.Inside(tap % width.filter);
  if (z >= planes.input || y >= height.input || inside.size() == 0) return {0, 0, 0};
  const size_t input_line = (plane / planes.output * planes.input + z) * height.input + y;
  return {inside.size(),
          input_line * width.input + width.Position(inside.begin, tap % width.filter),
          line * width.output + inside.begin};
}

// Whether each channel is convolved by itself into one.
inline bool IsChannelwise(const simd::ConvolutionShape& shape) {
  return shape.groups > 1 && shape.group_inputs() == 1 && shape.group_outputs() == 1;
}

}  // namespace runnel::internal
