// The inner loops of resizing. Products are rounded before they are added, as in TensorFlow, and
// results may not overlap what they are made from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runnel/simd/movement/row_shuffle.h"

namespace runnel::internal::simd {

// The value `low + (high - low) * fraction`, where `low` and `high` are the pixels so numbered.
// `high` is `low` or the next.
struct Blend {
  int32_t low;
  int32_t high;
  float fraction;
};

struct PixelRow {
  const float* data;
  size_t width;
  size_t channels;
};

// Along a row, a pixel at a time, with vectors across its channels. For few channels, and a pattern
// that is used again, a RowShuffle gives the same bits sooner.
void BlendPixels(const PixelRow& row, std::span<const Blend> columns, float* results);
// Pixel i is the weighted sum of the taps from starts[i] to starts[i + 1], times `factor`. Their
// indices may not fall.
void FilterPixels(const PixelRow& row, const Tap* taps, std::span<const size_t> starts,
                  float factor, float* results);

// Across rows of `count` floats.
void BlendRows(const float* low, const float* high, float fraction, size_t count, float* results);

inline constexpr size_t kMaxRowsAtOnce = 4;
struct WeightedRow {
  const float* data;
  float weight;
};
// Adds 1 to kMaxRowsAtOnce rows in order, to `sums` or, if `is_first`, to zeros in their place.
void AddRows(std::span<const WeightedRow> rows, bool is_first, size_t count, float* sums);

// For float, double, int64_t, and the integers of up to 32 bits but uint32_t.
template <typename T>
void ToFloats(const T* samples, size_t count, float* floats);

}  // namespace runnel::internal::simd
