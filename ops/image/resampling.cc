#include "runnel/ops/image/resampling.h"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

// A shuffle's tables take up to 128 bytes for each tap of each pixel, and must stay in the L2
// cache.
constexpr int64_t kMaxShuffledTaps = 4096;
// Two pixels must fit the widest vector, or a step would give no more than one.
constexpr int64_t kMaxShuffledChannels = 8;

template <typename T>
void Widen(const void* row, int64_t first, int64_t count, float* __restrict floats) {
  const T* __restrict from = static_cast<const T*>(row) + first;
  constexpr int64_t kFewestForVectors = 8;
  if (count >= kFewestForVectors) return simd::ToFloats(from, count, floats);
  for (int64_t i = 0; i < count; ++i) floats[i] = static_cast<float>(from[i]);
}

auto WidenLoop(DataType type) {
  return ForType(PixelTypes(), type, []<typename T>() { return &Widen<T>; });
}

// Room for `count` floats, up to the next cache line.
int64_t Padded(int64_t count) { return AlignUp(count * sizeof(float)) / sizeof(float); }

// Gives the rows of an image as floats, as far as some columns read them.
class FloatRows {
 public:
  // Unless the image is of floats, `room` must hold a row.
  FloatRows(const ImageView& image, absl::Span<const Blend> columns, float* room)
      : image_(image), columns_(columns), room_(room), widen_(WidenLoop(image.type)) {}

  const float* operator[](int64_t y) const {
    const void* row = image_.Row(y);
    if (image_.type == DT_FLOAT) return static_cast<const float*>(row);
    const int64_t channels = image_.channels;
    // The columns rise or fall steadily.
    const int64_t first = std::min(columns_.front().low, columns_.back().low) * channels;
    const int64_t end = (std::max(columns_.front().high, columns_.back().high) + 1) * channels;
    // A call for one pixel takes as long as this many more elements of a long run.
    constexpr int64_t kCallElements = 48;
    if (end - first <= 2 * std::ssize(columns_) * (channels + kCallElements)) {
      for (const auto [at, size] : Pieces(first, end, 1)) widen_(row, at, size, room_ + at);
      return room_;
    }
    for (const int64_t i : Watched(columns_.size(), 2.0 * channels)) {
      const int64_t at = columns_[i].low * channels;
      widen_(row, at, (columns_[i].high + 1) * channels - at, room_ + at);
    }
    return room_;
  }

 private:
  const ImageView& image_;
  absl::Span<const Blend> columns_;
  float* room_;
  decltype(&Widen<float>) widen_;
};

// Adds each pixel of a row, times `weight`, to the pixels that `columns` names for it.
template <typename Product, typename T>
void SpreadPixels(const T* pixel, int64_t channels, float weight, const Filter& columns,
                  double* output) {
  for (int64_t x = 0; x < columns.size(); ++x, pixel += channels) {
    for (const Filter::Tap column : columns[x]) {
      double* sums = output + column.index * channels;
      for (int64_t i = 0; i < channels; ++i) sums[i] += Product{pixel[i]} * weight * column.weight;
    }
  }
}

// `pixel(x, taps)` writes the taps of pixel x, at most `taps_each`, and returns their number.
template <typename TapsOfPixel>
std::optional<simd::RowShuffle> PlanShuffle(const ImageView& image, int64_t pixels,
                                            int64_t taps_each, TapsOfPixel pixel) {
  const int64_t channels = image.channels;
  if (channels > kMaxShuffledChannels || pixels * taps_each > kMaxShuffledTaps) return std::nullopt;
  std::vector<simd::Tap> taps(pixels * channels * taps_each, {simd::RowShuffle::kAbsent, 0});
  for (int64_t x = 0; x < pixels; ++x) {
    simd::Tap* const own = &taps[x * channels * taps_each];
    const int64_t count = pixel(x, own);
    for (int64_t channel = channels - 1; channel >= 0; --channel) {
      for (int64_t k = 0; k < count; ++k) {
        own[channel * taps_each + k] = {static_cast<int32_t>(own[k].index * channels + channel),
                                        own[k].weight};
      }
    }
  }
  // A step costs about as much as a pixel and a half that are done singly.
  return simd::RowShuffle::Plan(taps, taps_each, image.width * channels, pixels * 2 / 3);
}

}  // namespace

void SamplesToFloats(const void* samples, DataType type, int64_t first, int64_t count,
                     float* floats) {
  WidenLoop(type)(samples, first, count, floats);
}

std::optional<simd::RowShuffle> ShuffleFor(const ImageView& image,
                                           absl::Span<const Blend> columns) {
  return PlanShuffle(image, columns.size(), 2, [&](int64_t x, simd::Tap* taps) {
    taps[0] = {columns[x].low, 0};
    taps[1] = {columns[x].high, columns[x].fraction};
    return 2;
  });
}

std::optional<simd::RowShuffle> ShuffleFor(const ImageView& image, const Filter& columns) {
  if (columns.size() > kMaxShuffledTaps) return std::nullopt;
  size_t taps_each = 1;
  for (int64_t x = 0; x < columns.size(); ++x) {
    if (columns[x].empty()) return std::nullopt;
    taps_each = std::max(taps_each, columns[x].size());
  }
  return PlanShuffle(image, columns.size(), taps_each, [&](int64_t x, simd::Tap* taps) {
    return std::copy(columns[x].begin(), columns[x].end(), taps) - taps;
  });
}

void BlendImage(const ImageView& image, absl::Span<const Blend> rows,
                absl::Span<const Blend> columns, const std::optional<simd::RowShuffle>& shuffle,
                float* output, int64_t output_stride) {
  if (columns.empty()) return;
  const size_t width = image.width, channels = image.channels;
  const int64_t count = columns.size() * channels, pitch = Padded(count);
  const int64_t room = image.type == DT_FLOAT ? 0 : width * channels;
  auto* scratch = static_cast<float*>(ThreadScratch((2 * pitch + room) * sizeof(float)));
  const FloatRows floats(image, columns, scratch + 2 * pitch);
  // Neighbouring rows of the result often read the same rows, so the last two are kept.
  struct BlendedRow {
    int64_t y;
    float* values;
  };
  BlendedRow low = {-1, scratch};
  BlendedRow high = {-1, scratch + pitch};
  const auto load = [&](int64_t y, BlendedRow& row) {
    if (std::exchange(row.y, y) == y) return;
    const float* const pixels = floats[y];
    if (shuffle) return shuffle->Blend(pixels, row.values);
    for (const auto [at, size] : Pieces(columns.size(), 2.0 * channels)) {
      simd::BlendPixels({pixels, width, channels}, {&columns[at], static_cast<size_t>(size)},
                        row.values + at * channels);
    }
  };
  for (const Blend blend : rows) {
    if (high.y == blend.low) std::swap(low, high);
    load(blend.low, low);
    const bool is_one_row = blend.high == blend.low;
    if (!is_one_row) load(blend.high, high);
    for (const auto [at, size] : Pieces(count, 1)) {
      simd::BlendRows(low.values + at, (is_one_row ? low.values : high.values) + at, blend.fraction,
                      size, output + at);
    }
    output += output_stride;
  }
}

void PickImage(const ImageView& image, absl::Span<const Blend> rows,
               absl::Span<const Blend> columns, float* output, int64_t output_stride) {
  const auto widen = WidenLoop(image.type);
  const int64_t channels = image.channels;
  for (const Blend blend : rows) {
    const void* row = image.Row(blend.low);
    for (const int64_t x : Watched(columns.size(), 2.0 * channels)) {
      widen(row, columns[x].low * channels, channels, output + x * channels);
    }
    output += output_stride;
  }
}

void FilterRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               const std::optional<simd::RowShuffle>& shuffle, float factor, float* output) {
  // Rows of other types are widened in pieces that stay in the L1 cache.
  constexpr int64_t kPiece = 1024;
  const size_t width = image.width, channels = image.channels;
  const int64_t count = width * channels;
  const bool widens = image.type != DT_FLOAT;
  const auto widen = WidenLoop(image.type);
  auto* const widened =
      static_cast<float*>(ThreadScratch((simd::kMaxRowsAtOnce * kPiece + count) * sizeof(float)));
  float* const sums = widened + simd::kMaxRowsAtOnce * kPiece;
  if (rows.empty()) WatchedFill(sums, count);
  for (size_t first = 0; first < rows.size(); first += simd::kMaxRowsAtOnce) {
    const auto taps = rows.subspan(first, simd::kMaxRowsAtOnce);
    for (int64_t at = 0; at < count; at += kPiece) {
      const int64_t size = std::min(kPiece, count - at);
      simd::WeightedRow terms[simd::kMaxRowsAtOnce];
      for (size_t k = 0; k < taps.size(); ++k) {
        const void* row = image.Row(taps[k].index);
        if (widens) widen(row, at, size, widened + k * kPiece);
        terms[k] = {widens ? widened + k * kPiece : static_cast<const float*>(row) + at,
                    taps[k].weight};
      }
      simd::AddRows({terms, taps.size()}, first == 0, size, sums + at);
      NoteWork(static_cast<double>(size));
    }
  }

  if (shuffle) return shuffle->Filter(sums, factor, output);
  for (const auto [at, size] : Pieces(columns.size(), 2.0 * channels)) {
    simd::FilterPixels({sums, width, channels}, columns.taps(), columns.starts(at, size), factor,
                       output + at * channels);
  }
}

template <typename Product>
void SpreadRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               int64_t count, double* output) {
  std::fill_n(output, count, 0.0);
  const auto row_of = [&](Filter::Tap row) {
    return static_cast<const float*>(image.Row(row.index));
  };
  if constexpr (std::is_same_v<Product, float>) {
    for (const Filter::Tap row : rows) {
      SpreadPixels<float>(row_of(row), image.channels, row.weight, columns, output);
    }
  } else {
    // With no rounding to float in between, the rows can be added first.
    const int64_t length = image.width * image.channels;
    auto* const sums = static_cast<double*>(ThreadScratch(length * sizeof(double)));
    std::fill_n(sums, length, 0.0);
    for (const Filter::Tap row : rows) {
      const float* values = row_of(row);
      for (int64_t i = 0; i < length; ++i) sums[i] += double{values[i]} * row.weight;
    }
    SpreadPixels<double>(sums, image.channels, 1, columns, output);
  }
}

template void SpreadRow<float>(const ImageView&, absl::Span<const Filter::Tap>, const Filter&,
                               int64_t, double*);
template void SpreadRow<double>(const ImageView&, absl::Span<const Filter::Tap>, const Filter&,
                                int64_t, double*);

}  // namespace runnel::internal
