// A product or convolution whose constant weights are int8, and whose results are floats. An input
// of floats is quantised as the run goes, so that the tiles of bytes can multiply it. Each row has
// a coding of its own; so has each image, or each pixel if the filter is 1 x 1 and the pixels are
// long. Where a row or image is not finite, all its results are NaN.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/convolution/convolution_shape.h"

namespace runnel::internal {

// Both set up a fused op, whose Epilogue has a constant scale or none. The depth is from 1 to
// simd::kMaxByteDepth.

// The weights are one matrix, which may be transposed. An input of int8 is taken as it is.
absl::StatusOr<Kernel> QuantizingProduct(KernelSetup& s, bool transposed);
// With one group.
absl::StatusOr<Kernel> QuantizingConvolution(KernelSetup& s, const simd::ConvolutionShape& shape);

}  // namespace runnel::internal
