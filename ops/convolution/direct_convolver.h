// Depthwise and thin layers of floats and doubles, and their gradients. Each function gives nothing
// for a shape that another algorithm serves better.
#pragma once

#include <memory>
#include <optional>

#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/simd/convolution/direct_convolution.h"

namespace runnel::internal {

std::optional<Convolver> DirectConvolver(KernelSetup& s, const simd::ConvolutionShape& shape);
std::optional<Convolver> DirectInputGradient(simd::Element element,
                                             const simd::ConvolutionShape& shape);
std::optional<FilterGradient> DirectFilterGradient(simd::Element element,
                                                   const simd::ConvolutionShape& shape);

// If each group has one input channel and there are no planes, the shape in which each output
// channel has an input channel of its own.
std::optional<simd::ConvolutionShape> AsChannelwise(simd::ConvolutionShape shape);

}  // namespace runnel::internal
