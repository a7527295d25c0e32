#include "runnel/simd/window_rows.h"

#include <algorithm>

namespace runnel::internal::simd {
namespace {

constexpr float kZeros[DepthBlocks::kMaxSize] = {};

// With this few channels a tile would spend more on loading pointers than on multiplying, so one
// run covers the whole width of the filter.
constexpr size_t kFewChannels = 16;

size_t PixelsPerRun(const ConvolutionShape& shape) {
  const bool adjacent = shape.groups == 1 && shape.width.dilation == 1;
  const bool fits = shape.width.filter * shape.input_channels <= DepthBlocks::kMaxSize;
  return adjacent && fits && shape.input_channels <= kFewChannels ? shape.width.filter : 1;
}

// A run of several pixels that crosses an edge of the image is put together in `copy`.
void CopyAcrossEdge(const ConvolutionShape& shape, const float* line, size_t x, float* copy) {
  const size_t channels = shape.input_channels;
  for (size_t i = 0; i < shape.width.filter; ++i, ++x) {
    std::copy_n(x < shape.width.input ? line + x * channels : kZeros, channels,
                copy + i * channels);
  }
}

}  // namespace

DepthBlocks WindowRows::Depth(const ConvolutionShape& shape) {
  const size_t pixels = PixelsPerRun(shape);
  return DepthBlocks(shape.taps() / pixels, pixels * shape.group_inputs());
}

void WindowRows::Locate(IndexRange rows, const DepthBlock& block, const float** runs,
                        float* scratch) const {
  const ConvolutionAxis& planes = shape_.planes;
  const ConvolutionAxis& height = shape_.height;
  const ConvolutionAxis width = shape_.width;
  const size_t channels = shape_.input_channels;
  const size_t pixels = PixelsPerRun(shape_);
  const size_t whole_runs = width.input < pixels ? 0 : width.input - pixels + 1;

  struct Tap {
    size_t z, y, x;
  } taps[DepthBlocks::kMaxTaps];
  for (size_t t = 0; t < block.taps.size(); ++t) {
    const size_t tap = (block.taps.begin + t) * pixels;
    const size_t line = tap / width.filter;
    taps[t] = {line / height.filter, line % height.filter, tap % width.filter};
  }

  // Each pass takes the rows that lie in one line of the output.
  for (size_t row = rows.begin; row < rows.end;) {
    const size_t out_line = row / width.output;
    const size_t out_plane = out_line / height.output;
    const size_t image = out_plane / planes.output;
    const size_t out_x = row % width.output;
    const size_t count = std::min(rows.end - row, width.output - out_x);
    for (size_t t = 0; t < block.taps.size(); ++t) {
      const float** entries = runs + t * rows.size() + (row - rows.begin);
      const size_t z = planes.Position(out_plane % planes.output, taps[t].z);
      const size_t y = height.Position(out_line % height.output, taps[t].y);
      if (z >= planes.input || y >= height.input) {
        std::fill_n(entries, count, kZeros);
        continue;
      }
      const size_t line_index = (image * planes.input + z) * height.input + y;
      const float* line = image_ + line_index * width.input * channels + block.piece.begin;
      size_t x = width.Position(out_x, taps[t].x);
      for (size_t i = 0; i < count; ++i, x += width.stride) {
        if (x < whole_runs) [[likely]] {
          entries[i] = line + x * channels;
        } else if (pixels == 1) {
          entries[i] = kZeros;
        } else {
          CopyAcrossEdge(shape_, line, x, scratch);
          entries[i] = scratch;
          scratch += pixels * channels;
        }
      }
    }
    row += count;
  }
}

}  // namespace runnel::internal::simd
