#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/simd/convolution/small_groups.h"

namespace runnel::internal {

Convolver SmallGroupsConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  if (epilogue.has_residual) s.AllowInPlace(epilogue.residual_input());
  const simd::Element element = TilesOf(s).operand;
  const double nanoseconds = simd::SmallGroupsNanoseconds(element, shape);
  return {[=](const KernelContext& c, const void* image, void* result, void*) {
    const simd::LayerOutput output = epilogue.Output(c, element, result, shape.output_channels);
    c.ParallelFor(shape.output_pixels(), nanoseconds, [&](size_t begin, size_t end) {
      simd::ConvolveSmallGroups(shape, image, c.input(1), epilogue.Scale(c), {begin, end}, output);
    });
  }};
}

}  // namespace runnel::internal
