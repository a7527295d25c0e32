#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal::simd {

// How a filter slides along one axis. The default is an axis that is not there.
struct ConvolutionAxis {
  // The input position under tap `tap` of output position `at`. It is `input` or more in the
  // padding on either side, because a negative position wraps round.
  size_t Position(size_t at, size_t tap) const { return at * stride + tap * dilation - padding; }

  // The output positions for which tap `tap` is not in the padding.
  IndexRange Inside(size_t tap) const {
    const auto first_reaching = [&](size_t padded) {
      return std::min(output, CeilDiv(padded - std::min(padded, tap * dilation), stride));
    };
    return {first_reaching(padding), first_reaching(padding + input)};
  }

  size_t input = 1;
  size_t output = 1;
  size_t filter = 1;
  size_t stride = 1;
  size_t dilation = 1;
  size_t padding = 0;  // Before the first input; what comes after follows from `output`.
};

// A convolution of [batch, planes, height, width, input_channels] with a filter of
// [planes, height, width, input_channels / groups, output_channels].
struct ConvolutionShape {
  size_t taps() const { return planes.filter * height.filter * width.filter; }
  size_t output_pixels() const { return batch * planes.output * height.output * width.output; }
  size_t group_inputs() const { return input_channels / groups; }
  size_t group_outputs() const { return output_channels / groups; }
  // Whether each window is just the pixel at its own place, so that the image is the matrix.
  bool is_pointwise() const {
    const auto same = [](const ConvolutionAxis& axis) {
      return axis.filter == 1 && axis.stride == 1 && axis.padding == 0 && axis.output == axis.input;
    };
    return same(planes) && same(height) && same(width);
  }

  size_t batch = 1;
  ConvolutionAxis planes;
  ConvolutionAxis height;
  ConvolutionAxis width;
  size_t input_channels = 1;
  size_t output_channels = 1;
  size_t groups = 1;
};

}  // namespace runnel::internal::simd
