// Convolutions whose output channels do not fill a vector, with vectors across the pixels.
//
// A line of the output is one flat array, in which the channels take turns. For each input channel
// of a group, and each remainder of the stride, a line of the image is spread into a padded array
// of the same form. A tap is then that array shifted by whole pixels, times a vector of weights in
// which the channels take turns too. A depthwise layer with a stride of 1 only needs the padding.
#pragma once

#include <memory>

#include "runnel/simd/convolution/direct_convolution.h"

namespace runnel::internal::simd {

inline constexpr size_t kMaxThinChannels = 15;

// Whether it is quicker than vectors across the channels.
bool IsThin(Element element, const ConvolutionShape& shape);

// For any shape with 1 to kMaxThinChannels output channels, and some input channels. A unit is a
// strip of a band of lines. Null if the filter is huge or reaches too far.
std::unique_ptr<const DirectConvolution> MakeThin(Element element, const ConvolutionShape& shape);

}  // namespace runnel::internal::simd
