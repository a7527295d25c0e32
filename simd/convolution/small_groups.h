// A convolution whose groups have too few output channels to fill a vector. A vector then holds
// several groups, and shuffles give each lane the inputs of its own.
#pragma once

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/gemm/layer_output.h"

namespace runnel::internal::simd {

// Whether the element is floating, and the groups and the filter are small enough.
bool HasSmallGroups(Element element, const ConvolutionShape& shape);

// A rough time for one output pixel.
double SmallGroupsNanoseconds(Element element, const ConvolutionShape& shape);

// Computes some pixels, whose bits do not depend on `pixels`. If `scale` is not null, it multiplies
// each output channel. The output may take the place of its residual.
void ConvolveSmallGroups(const ConvolutionShape& shape, const void* image, const void* filter,
                         const void* scale, IndexRange pixels, const LayerOutput& output);

}  // namespace runnel::internal::simd
