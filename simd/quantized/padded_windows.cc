#include "runnel/simd/quantized/padded_windows.h"

#include <algorithm>
#include <cstring>

namespace runnel::internal::simd {
namespace {

// Each part of a product makes its own copy, which should stay in the L1 cache.
constexpr double kMaxPaddedBytes = 32 << 10;

// The positions that the windows of an axis cover, from the start of its padding.
double Reach(const ConvolutionAxis& axis) {
  return (axis.output - 1.0) * axis.stride + (axis.filter - 1.0) * axis.dilation + 1;
}

// Those of them that are in the image.
size_t Inside(const ConvolutionAxis& axis, size_t reach) {
  return std::min(axis.input, reach - axis.padding);
}

}  // namespace

bool PaddedWindows::Suits(const ConvolutionShape& shape) {
  const double lines = Reach(shape.height), columns = Reach(shape.width);
  return shape.groups == 1 && shape.planes.input == 1 && shape.planes.filter == 1 &&
         shape.height.padding < lines && shape.width.padding < columns &&
         lines * columns * shape.batch * shape.input_channels <= kMaxPaddedBytes;
}

PaddedWindows::PaddedWindows(const ConvolutionShape& shape, const DepthBlocks& depth)
    : shape_(shape),
      lines_(static_cast<size_t>(Reach(shape.height))),
      line_bytes_(static_cast<size_t>(Reach(shape.width)) * shape.input_channels) {
  const ConvolutionAxis &down = shape.height, &across = shape.width;
  const size_t channels = shape.input_channels;
  row_offsets_.reserve(shape.output_pixels());
  for (size_t line = 0; line < shape.batch * down.output; ++line) {
    const size_t first =
        (line / down.output * lines_ + line % down.output * down.stride) * line_bytes_;
    for (size_t x = 0; x < across.output; ++x)
      row_offsets_.push_back(first + x * across.stride * channels);
  }
  for (size_t tap = 0; tap < shape.taps(); tap += depth.run() / channels) {
    tap_offsets_.push_back(tap / across.filter * down.dilation * line_bytes_ +
                           tap % across.filter * across.dilation * channels);
  }
}

PaddedWindows::Rows::Rows(const PaddedWindows& windows, const void* image, char padding, void* room)
    : windows_(windows), padded_(static_cast<char*>(room)) {
  const ConvolutionShape& shape = windows.shape_;
  const ConvolutionAxis &down = shape.height, &across = shape.width;
  const size_t channels = shape.input_channels, line_bytes = windows.line_bytes_;
  const size_t lines = Inside(down, windows.lines_),
               bytes = Inside(across, line_bytes / channels) * channels;
  std::memset(padded_, padding, windows.padded_bytes());
  for (size_t i = 0; bytes > 0 && i < shape.batch; ++i) {
    for (size_t y = 0; y < lines; ++y) {
      std::memcpy(padded_ + (i * windows.lines_ + down.padding + y) * line_bytes +
                      across.padding * channels,
                  static_cast<const char*>(image) + (i * down.input + y) * across.input * channels,
                  bytes);
    }
  }
}

void PaddedWindows::Rows::Locate(IndexRange rows, const DepthBlock& block, const void** runs,
                                 void*) const {
  const size_t* const offsets = windows_.row_offsets_.data();
  for (size_t tap = block.taps.begin; tap < block.taps.end; ++tap) {
    const char* const first = padded_ + windows_.tap_offsets_[tap] + block.piece.begin;
#pragma GCC unroll 4
    for (size_t i = rows.begin; i < rows.end; ++i) *runs++ = first + offsets[i];
  }
}

}  // namespace runnel::internal::simd
