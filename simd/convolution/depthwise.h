// Convolving each channel of an image by itself, with vectors across the channels.
#pragma once

#include <memory>
#include <optional>

#include "runnel/simd/convolution/direct_convolution.h"

namespace runnel::internal::simd {

// The elements from one output pixel to the next, and likewise for lines and images.
struct OutputSteps {
  size_t pixel;
  size_t line;
  size_t image;
};

// Both the image and the filter have `shape.output_channels` channels, and there are no planes. An
// axis may have no taps, and its padding may be negative. The output is dense unless `steps` are
// given. A unit is a line of it. Null if the filter or a line is huge. An image of bfloat16 has
// a filter of floats, and no residual or gradient.
std::unique_ptr<const DirectConvolution> MakeDepthwise(Element element,
                                                       const ConvolutionShape& shape,
                                                       std::optional<OutputSteps> steps = {});

}  // namespace runnel::internal::simd
