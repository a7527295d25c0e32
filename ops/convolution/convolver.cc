#include "runnel/ops/convolution/convolver.h"

#include "runnel/ops/compute/strided_copy.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {

Kernel ConvolverKernel(KernelSetup& s, Convolver convolver, int image_input, bool channels_first,
                       int batch_dims) {
  if (!channels_first) {
    const bool has_scratch = convolver.scratch_bytes > 0;
    if (has_scratch) s.ReserveScratch(convolver.scratch_bytes);
    return [run = std::move(convolver.run), image_input, has_scratch](KernelContext& c) {
      run(c, c.input(image_input), c.output(), has_scratch ? c.scratch() : nullptr);
    };
  }
  const DataType type = s.output_type(0);
  const TensorShape& in = s.input(image_input);
  const TensorShape& out = s.output(0);
  const int64_t images = out.Count(0, batch_dims);
  const auto before = StridedCopy::Transpose(
      type, {images, in.dim(batch_dims), in.Count(batch_dims + 1)}, {0, 2, 1});
  const auto after = StridedCopy::Transpose(
      type, {images, out.Count(batch_dims + 1), out.dim(batch_dims)}, {0, 2, 1});
  const size_t in_bytes = AlignUp(in.num_elements() * DataTypeSize(type));
  const size_t out_bytes = AlignUp(out.num_elements() * DataTypeSize(type));
  s.ReserveScratch(in_bytes + out_bytes + convolver.scratch_bytes);
  return [=, run = std::move(convolver.run)](KernelContext& c) {
    char* const image = c.scratch<char>();
    char* const output = image + in_bytes;
    before(c, c.input(image_input), image);
    run(c, image, output, output + out_bytes);
    after(c, output, c.output());
  };
}

}  // namespace runnel::internal
