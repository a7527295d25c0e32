#pragma once

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// Convolves each channel of `image` with the same channel of `filter`, which is
// [height, width, channels]. `shape` has no planes, and both have `shape.output_channels` channels.
// Computes `lines` of the batch * height lines of the output, whose residual must lie elsewhere.
void ConvolveDepthwise(const ConvolutionShape& shape, const float* image, const float* filter,
                       IndexRange lines, const LayerOutput& output);

}  // namespace runnel::internal::simd
