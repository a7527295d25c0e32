#include "runnel/simd/convolution/window_rows.h"

#include <algorithm>
#include <cstring>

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
    const float* pixel = x < shape.width.input ? line + x * channels : kZeros;
    float* to = copy + i * channels;
    // Copies of a fixed size are single moves, where a call would cost more than the pixel.
    size_t done = 0;
    for (; done + 4 <= channels; done += 4) std::memcpy(to + done, pixel + done, 4 * sizeof(float));
    if (channels & 2) std::memcpy(to + done, pixel + done, 2 * sizeof(float));
    if (channels & 1) to[channels - 1] = pixel[channels - 1];
  }
}

// Row i is the window of pixels[i].
class ListedWindows final : public RowSource {
 public:
  ListedWindows(const WindowRows& windows, std::span<const size_t> pixels)
      : windows_(windows), pixels_(pixels) {}

  void Locate(IndexRange rows, const DepthBlock& block, const float** runs,
              float* scratch) const override {
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t pixel = pixels_[rows.begin + i];
      const float* own[DepthBlocks::kMaxTaps];
      windows_.Locate({pixel, pixel + 1}, block, own, scratch + i * block.size());
      for (size_t t = 0; t < block.taps.size(); ++t) runs[t * rows.size() + i] = own[t];
    }
  }

 private:
  const WindowRows& windows_;
  std::span<const size_t> pixels_;
};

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

  // Each pass takes the rows that lie in one line of the output. Lines may be only a few pixels
  // long, so they are counted off, not found by division.
  size_t out_x = rows.begin % width.output;
  size_t out_y = rows.begin / width.output % height.output;
  size_t out_z = rows.begin / width.output / height.output % planes.output;
  size_t image = rows.begin / width.output / height.output / planes.output;
  const size_t step = width.stride * channels;
  for (size_t row = rows.begin; row < rows.end;) {
    const size_t count = std::min(rows.end - row, width.output - out_x);
    for (size_t t = 0; t < block.taps.size(); ++t) {
      const float** entries = runs + t * rows.size() + (row - rows.begin);
      const size_t z = planes.Position(out_z, taps[t].z);
      const size_t y = height.Position(out_y, taps[t].y);
      if (z >= planes.input || y >= height.input) {
        std::fill_n(entries, count, kZeros);
        continue;
      }
      const size_t line_index = (image * planes.input + z) * height.input + y;
      const float* line = image_ + line_index * width.input * channels + block.piece.begin;
      const size_t first_x = width.Position(out_x, taps[t].x);
      const auto locate_at_edge = [&](size_t i) {
        const size_t x = first_x + i * width.stride;
        if (x < whole_runs) return false;
        entries[i] = pixels == 1 ? kZeros : scratch;
        if (pixels == 1) return true;
        CopyAcrossEdge(shape_, line, x, scratch);
        scratch += pixels * channels;
        return true;
      };
      size_t begin = 0, end = count;
      while (begin < end && locate_at_edge(begin)) ++begin;
      while (begin < end && locate_at_edge(end - 1)) --end;
      size_t offset = first_x * channels + begin * step;
#pragma GCC unroll 4
      for (size_t i = begin; i < end; ++i, offset += step) entries[i] = line + offset;
    }
    row += count;
    out_x = 0;
    if (++out_y < height.output) continue;
    out_y = 0;
    if (++out_z < planes.output) continue;
    out_z = 0;
    ++image;
  }
}

void ConvolvePixels(const ConvolutionShape& shape, const float* image, const float* filter,
                    const float* scale, std::span<const size_t> pixels, float* staging,
                    const LayerOutput& output) {
  const size_t channels = shape.output_channels;
  for (size_t i = 0; output.residual != nullptr && i < pixels.size(); ++i) {
    std::copy_n(output.From(pixels[i], 0).residual, channels, staging + i * channels);
  }
  const WindowRows windows(shape, image, 0);
  const Panels panels(channels);
  Multiply(ListedWindows(windows, pixels), {filter, channels}, scale, WindowRows::Depth(shape),
           panels, {{0, pixels.size()}, {0, panels.count()}},
           {staging, channels, output.bias, output.residual == nullptr ? nullptr : staging,
            output.activation});
  for (size_t i = 0; i < pixels.size(); ++i) {
    std::copy_n(staging + i * channels, channels, output.From(pixels[i], 0).data);
  }
}

}  // namespace runnel::internal::simd
