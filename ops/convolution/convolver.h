// The algorithms for convolution. All take channels last, and read the filter from input 1.
#pragma once

#include <functional>
#include <optional>

#include "runnel/ops/compute/tile_table.h"
#include "runnel/ops/kernel/band_form.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/convolution/convolution_shape.h"

namespace runnel::internal {

// Finding where one tap of one line lies in the image, even if that is in the padding.
inline constexpr double kTapNanoseconds = 20;

struct Convolver {
  std::function<void(const KernelContext&, const void* image, void* output, void* scratch)> run;
  size_t scratch_bytes = 0;
  // If it can compute bands of input 0, what only it knows of that.
  BandForm bands;
};

// The kernel that runs `convolver` on input `image_input`. Where channels come first, it transposes
// the image before and the output after; they then follow `batch_dims` dimensions of the batch.
Kernel ConvolverKernel(KernelSetup& s, Convolver convolver, int image_input, bool channels_first,
                       int batch_dims = 1);

// The tiles for the type of a convolution, which is float, double or int32.
inline const simd::TileFamily& TilesOf(const KernelSetup& s) { return *TilesFor(s.output_type(0)); }

// All of these apply the node's Epilogue.

// A matrix product of the windows with the filter. It serves any shape and type.
Convolver ProductConvolver(KernelSetup& s, const simd::ConvolutionShape& shape);

// For a shape of which simd::HasSmallGroups holds.
Convolver SmallGroupsConvolver(KernelSetup& s, const simd::ConvolutionShape& shape);

// A rough time for simd::SlidingConvolution, if it is the quickest method for floats of this shape.
std::optional<double> SlidingNanoseconds(const simd::ConvolutionShape& shape);
std::optional<Convolver> SlidingConvolver(KernelSetup& s, const simd::ConvolutionShape& shape);

// The form in which Winograd's algorithm is quickest, unless it would not pay or may not be used.
std::optional<size_t> BestWinogradForm(const KernelSetup& s, const simd::ConvolutionShape& shape);
// A rough time for that form, or infinity; and for the quicker of it and a plain product.
double WinogradNanoseconds(simd::Element element, const simd::ConvolutionShape& shape);
double WinogradOrProductNanoseconds(simd::Element element, const simd::ConvolutionShape& shape);
// That for a layer of floats with the attr `rounds_points`, whose products are then on bfloat16.
// The attr may be set only where this is finite.
double RoundingWinogradNanoseconds(const simd::ConvolutionShape& shape);
Convolver WinogradConvolver(KernelSetup& s, const simd::ConvolutionShape& shape, size_t form);

}  // namespace runnel::internal
