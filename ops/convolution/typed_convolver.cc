#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/typed_product.h"
#include "runnel/ops/convolution/convolver.h"

namespace runnel::internal {
namespace {

// Computes one line of the output, as a product for each tap and group.
void ConvolveLine(DataType type, const simd::ConvolutionShape& shape, const char* image,
                  const char* filter, size_t line, char* output) {
  constexpr size_t kBandPixels = 32;
  const auto& [batch, planes, height, width, in_channels, out_channels, groups] = shape;
  const size_t bytes = DataTypeSize(type);
  const AddProduct add_product = AddProductFor(type);
  const size_t plane = line / height.output;
  output += line * width.output * out_channels * bytes;
  WatchedFill(output, width.output * out_channels * bytes);
  for (size_t tap = 0; tap < shape.taps(); ++tap) {
    NoteWork(kTapNanoseconds);
    const size_t z = planes.Position(plane % planes.output, tap / width.filter / height.filter);
    const size_t y = height.Position(line % height.output, tap / width.filter % height.filter);
    const simd::IndexRange inside = width.Inside(tap % width.filter);
    if (z >= planes.input || y >= height.input || inside.size() == 0) continue;
    const size_t first_pixel =
        ((plane / planes.output * planes.input + z) * height.input + y) * width.input;
    const int64_t step = inside.size() == 1 ? 0 : width.stride * in_channels;
    for (size_t x = inside.begin; x < inside.end; x += kBandPixels) {
      const size_t pixels = std::min(kBandPixels, inside.end - x);
      const size_t pixel = first_pixel + width.Position(x, tap % width.filter);
      for (size_t group = 0; group < groups; ++group) {
        const size_t in = pixel * in_channels + group * shape.group_inputs();
        const size_t column = group * shape.group_outputs();
        const size_t weights = tap * shape.group_inputs() * out_channels + column;
        add_product(pixels, shape.group_inputs(), shape.group_outputs(),
                    {image + in * bytes, step, 1},
                    {filter + weights * bytes, static_cast<int64_t>(out_channels), 1},
                    output + (x * out_channels + column) * bytes, out_channels);
      }
      NoteWork(kTypedMultiplyAddNanoseconds * pixels * shape.group_inputs() * out_channels);
    }
  }
}

}  // namespace

Convolver TypedConvolver(DataType type, const simd::ConvolutionShape& shape) {
  const double nanoseconds = kTypedMultiplyAddNanoseconds * shape.width.output * shape.taps() *
                             shape.group_inputs() * shape.output_channels;
  return {[=](const KernelContext& c, const void* image, void* output, void*) {
    const size_t lines = shape.output_pixels() / shape.width.output;
    c.ParallelFor(lines, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        ConvolveLine(type, shape, static_cast<const char*>(image), c.input<char>(1), line,
                     static_cast<char*>(output));
      }
    });
  }};
}

}  // namespace runnel::internal
