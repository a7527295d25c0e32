#include "runnel/simd/convolution/window_rows.h"

#include <algorithm>
#include <cstring>

#include "runnel/simd/gemm/address_lists.h"

namespace runnel::internal::simd {
namespace {

alignas(64) constexpr char kZeros[DepthBlocks::kMaxBytes] = {};

// With this few input or output channels a tile would spend more on loading pointers than on
// multiplying, so one run covers the whole width of the filter.
constexpr size_t kFewInputs = 16;
constexpr size_t kFewOutputs = 7;

size_t PixelsPerRun(const TileFamily& tiles, const ConvolutionShape& shape) {
  const bool adjacent = shape.groups == 1 && shape.width.dilation == 1;
  const bool fits = shape.width.filter * shape.input_channels <= DepthBlocks::MaxSize(tiles);
  const bool few = shape.input_channels <= kFewInputs * tiles.depth_interleave ||
                   shape.output_channels <= kFewOutputs;
  return adjacent && fits && few ? shape.width.filter : 1;
}

// A run of several pixels, each of `bytes`, that crosses an edge of the image is put together in
// `copy`.
void CopyAcrossEdge(const ConvolutionAxis& width, size_t bytes, const char* line, size_t x,
                    char padding, char* copy) {
  size_t begin = 0, end = width.filter;
  while (begin < end && x + begin >= width.input) ++begin;
  while (begin < end && x + end - 1 >= width.input) --end;
  std::memset(copy, padding, width.filter * bytes);
  if (begin == end) return;
  std::memcpy(copy + begin * bytes, line + (x + begin) * bytes, (end - begin) * bytes);
}

// Row i is the window of pixels[i]. Which pixels are listed together may depend on the threads.
class ListedWindows final : public RowSource {
 public:
  ListedWindows(Element element, const WindowRows& windows, std::span<const size_t> pixels)
      : RowSource(1, /*needs_one_order=*/true),
        element_(element),
        windows_(windows),
        pixels_(pixels) {}

  void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
              void* scratch) const override {
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t pixel = pixels_[rows.begin + i];
      const void* own[DepthBlocks::kMaxTaps];
      windows_.Locate({pixel, pixel + 1}, block, own, Advance(element_, scratch, i * block.size()));
      for (size_t t = 0; t < block.taps.size(); ++t) runs[t * rows.size() + i] = own[t];
    }
  }

 private:
  Element element_;
  const WindowRows& windows_;
  std::span<const size_t> pixels_;
};

}  // namespace

DepthBlocks WindowRows::Depth(const TileFamily& tiles, const ConvolutionShape& shape) {
  const size_t pixels = PixelsPerRun(tiles, shape);
  return DepthBlocks(tiles, shape.taps() / pixels, pixels * shape.group_inputs());
}

void WindowRows::Locate(IndexRange rows, const DepthBlock& block, const void** runs,
                        void* scratch) const {
  const ConvolutionAxis& planes = shape_.planes;
  const ConvolutionAxis& height = shape_.height;
  const ConvolutionAxis width = shape_.width;
  const size_t pixel_bytes = shape_.input_channels * SizeOf(tiles_.operand);
  const auto* const first =
      static_cast<const char*>(Advance(tiles_.operand, image_, block.piece.begin));
  const size_t pixels = PixelsPerRun(tiles_, shape_);
  const char* const padding = padding_ == nullptr ? kZeros : padding_;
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
  const size_t step = width.stride * pixel_bytes;
  for (size_t row = rows.begin; row < rows.end;) {
    const size_t count = std::min(rows.end - row, width.output - out_x);
    for (size_t t = 0; t < block.taps.size(); ++t) {
      const void** entries = runs + t * rows.size() + (row - rows.begin);
      const size_t z = planes.Position(out_z, taps[t].z);
      const size_t y = height.Position(out_y, taps[t].y);
      if (z >= planes.input || y >= height.input) {
        std::fill_n(entries, count, padding);
        continue;
      }
      const size_t line_index = (image * planes.input + z) * height.input + y;
      const char* line = first + line_index * width.input * pixel_bytes;
      const size_t first_x = width.Position(out_x, taps[t].x);
      const auto locate_at_edge = [&](size_t i) {
        const size_t x = first_x + i * width.stride;
        if (x < whole_runs) return false;
        entries[i] = pixels == 1 ? static_cast<const void*>(padding) : scratch;
        if (pixels == 1) return true;
        CopyAcrossEdge(width, pixel_bytes, line, x, *padding, static_cast<char*>(scratch));
        scratch = static_cast<char*>(scratch) + pixels * pixel_bytes;
        return true;
      };
      size_t begin = 0, end = count;
      while (begin < end && locate_at_edge(begin)) ++begin;
      while (begin < end && locate_at_edge(end - 1)) --end;
      if (begin == end) continue;
      ListEvenly(line + (first_x + begin * width.stride) * pixel_bytes, step, end - begin,
                 entries + begin);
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

void ConvolvePixels(const ConvolutionShape& shape, const void* image, const void* filter,
                    const void* scale, std::span<const size_t> pixels, void* staging,
                    const LayerOutput& output) {
  const Element element = output.element;
  const size_t channels = shape.output_channels, bytes = channels * SizeOf(element);
  const auto staged = [&](size_t i) { return Advance(element, staging, i * channels); };
  for (size_t i = 0; output.residual != nullptr && i < pixels.size(); ++i) {
    std::memcpy(staged(i), output.From(pixels[i], 0).residual, bytes);
  }
  const TileFamily& tiles = RealTiles(element);
  const WindowRows windows(tiles, shape, image, 0);
  const Panels panels(tiles, channels);
  Multiply(ListedWindows(element, windows, pixels), {filter, channels}, scale,
           WindowRows::Depth(tiles, shape), panels, {{0, pixels.size()}, {0, panels.count()}},
           {element, staging, channels, output.bias, output.residual == nullptr ? nullptr : staging,
            output.activation});
  for (size_t i = 0; i < pixels.size(); ++i) {
    std::memcpy(output.From(pixels[i], 0).data, staged(i), bytes);
  }
}

}  // namespace runnel::internal::simd
