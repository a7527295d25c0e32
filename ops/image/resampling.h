// The loops that resize one image, a row at a time. But for SpreadRow, they read any of
// kResizedTypes and give floats.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "runnel/ops/image/sampling.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The attr of an op that resizes. It must also be ComputesInFloat, unless it only moves pixels.
inline constexpr char kResizedTypes[] =
    "T: {int8, uint8, int16, uint16, int32, int64, bfloat16, half, float, double}";
// What its kernel then sees.
using PixelTypes = TypeList<float, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, int64_t>;

// Converts `count` samples of one of those types, from the sample `first` on.
void SamplesToFloats(const void* samples, DataType type, int64_t first, int64_t count,
                     float* floats);

// One image of a batch, with its channels innermost.
struct ImageView {
  const void* Row(int64_t y) const {
    return static_cast<const char*>(pixels) + y * width * channels * ElementBytes(type);
  }
  // The image that lies `count` images further on.
  ImageView Next(int64_t count) const {
    return {Row(count * height), type, height, width, channels};
  }

  const void* pixels;
  DataType type;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// A quicker way along the rows of such images, if they have few channels and `columns` are not too
// many. It gives the same bits.
std::optional<simd::RowShuffle> ShuffleFor(const ImageView& image, absl::Span<const Blend> columns);
std::optional<simd::RowShuffle> ShuffleFor(const ImageView& image, const Filter& columns);

// Bilinear interpolation: first along `columns`, then along `rows`. Row i of the result begins at
// output[i * output_stride]. Uses ThreadScratch.
void BlendImage(const ImageView& image, absl::Span<const Blend> rows,
                absl::Span<const Blend> columns, const std::optional<simd::RowShuffle>& shuffle,
                float* output, int64_t output_stride);

// The same for the `low` pixel of each Blend alone.
void PickImage(const ImageView& image, absl::Span<const Blend> rows,
               absl::Span<const Blend> columns, float* output, int64_t output_stride);

// One row of a filtered image: the sum of `rows` is filtered by `columns`, and multiplied by
// `factor`. Uses ThreadScratch.
void FilterRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               const std::optional<simd::RowShuffle>& shuffle, float factor, float* output);

// One row of a gradient in double, of `count` values. Each pixel of the float image's `rows` is
// spread over the pixels that `columns` names for it. A pixel is weighted in `Product`, which is
// float or double, and the sums are in double. Uses ThreadScratch.
template <typename Product>
void SpreadRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               int64_t count, double* output);

}  // namespace runnel::internal
