#include "runnel/ops/image/resampling.h"

#include <algorithm>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/image/quad.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel_context.h"

namespace runnel::internal {
namespace {

using PixelTypes = TypeList<float, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, int64_t>;

// A pixel's last Quad may reach this far past it. What it writes there, the next pixel overwrites.
constexpr int64_t kOverhang = 3;

// `output` has kOverhang floats to spare; the row has none.
template <typename T>
void BlendColumns(const ImageView& image, int64_t y, absl::Span<const Blend> columns,
                  float* output) {
  const T* row = static_cast<const T*>(image.Row(y));
  const int64_t channels = image.channels;
  const int64_t last_start = (image.width - 1) * channels - kOverhang;
  for (const Blend blend : columns) {
    const T* low = row + blend.low * channels;
    const T* high = row + blend.high * channels;
    if (channels > 1 && high - row <= last_start) {
      for (int64_t i = 0; i < channels; i += 4) {
        const Quad a = LoadQuad(low + i);
        StoreQuad(a + (LoadQuad(high + i) - a) * blend.fraction, output + i);
      }
    } else {
      for (int64_t i = 0; i < channels; ++i) {
        const auto a = static_cast<float>(low[i]);
        output[i] = a + (static_cast<float>(high[i]) - a) * blend.fraction;
      }
    }
    output += channels;
  }
}

template <typename T>
void PickColumns(const ImageView& image, int64_t y, absl::Span<const Blend> columns,
                 float* output) {
  const T* row = static_cast<const T*>(image.Row(y));
  for (const Blend blend : columns) {
    const T* pixel = row + blend.low * image.channels;
    for (int64_t i = 0; i < image.channels; ++i) *output++ = static_cast<float>(pixel[i]);
  }
}

void BlendRows(const float* low, const float* high, float fraction, int64_t count, float* output) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const Quad a = LoadQuad(low + i);
    StoreQuad(a + (LoadQuad(high + i) - a) * fraction, output + i);
  }
  for (; i < count; ++i) output[i] = low[i] + (high[i] - low[i]) * fraction;
}

template <typename T>
void AddRow(const void* row, float weight, int64_t count, float* sums) {
  const T* x = static_cast<const T*>(row);
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) StoreQuad(LoadQuad(sums + i) + LoadQuad(x + i) * weight, sums + i);
  for (; i < count; ++i) sums[i] += static_cast<float>(x[i]) * weight;
}

}  // namespace

void BlendImage(const ImageView& image, absl::Span<const Blend> rows,
                absl::Span<const Blend> columns, float* output, int64_t output_stride) {
  const auto blend_columns =
      ForType(PixelTypes(), image.type, []<typename T>() { return &BlendColumns<T>; });
  const int64_t count = std::ssize(columns) * image.channels;
  // Neighbouring rows of the result often read the same rows, so the last two are kept.
  struct BlendedRow {
    int64_t y;
    float* values;
  };
  auto* scratch = static_cast<float*>(ThreadScratch(2 * (count + kOverhang) * sizeof(float)));
  BlendedRow low = {-1, scratch};
  BlendedRow high = {-1, scratch + count + kOverhang};
  const auto load = [&](int64_t y, BlendedRow& row) {
    if (std::exchange(row.y, y) == y) return;
    for (const auto [at, size] : Pieces(columns.size(), 2.0 * image.channels)) {
      blend_columns(image, y, columns.subspan(at, size), row.values + at * image.channels);
    }
  };
  for (const Blend blend : rows) {
    if (high.y == blend.low) std::swap(low, high);
    load(blend.low, low);
    const bool is_one_row = blend.high == blend.low;
    if (!is_one_row) load(blend.high, high);
    for (const auto [at, size] : Pieces(count, 1)) {
      BlendRows(low.values + at, (is_one_row ? low.values : high.values) + at, blend.fraction, size,
                output + at);
    }
    output += output_stride;
  }
}

void PickImage(const ImageView& image, absl::Span<const Blend> rows,
               absl::Span<const Blend> columns, float* output, int64_t output_stride) {
  const auto pick = ForType(PixelTypes(), image.type, []<typename T>() { return &PickColumns<T>; });
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    for (const auto [at, size] : Pieces(columns.size(), 2.0 * image.channels)) {
      pick(image, rows[i].low, columns.subspan(at, size),
           output + i * output_stride + at * image.channels);
    }
  }
}

void FilterRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               float factor, float* output) {
  const auto add_row = ForType(PixelTypes(), image.type, []<typename T>() { return &AddRow<T>; });
  const int64_t channels = image.channels;
  const int64_t count = image.width * channels;
  auto* sums = static_cast<float*>(ThreadScratch((count + kOverhang) * sizeof(float)));
  WatchedFill(sums, count + kOverhang);
  for (const Filter::Tap tap : rows) {
    const auto* row = static_cast<const char*>(image.Row(tap.index));
    for (const auto [at, size] : Pieces(count, 1)) {
      add_row(row + at * ElementBytes(image.type), tap.weight, size, sums + at);
    }
  }

  const float* const end = output + columns.size() * channels;
  for (int64_t x = 0; x < columns.size(); ++x, output += channels) {
    NoteStep(x);
    for (int64_t i = 0; i < channels; i += 4) {
      Quad sum = {};
      for (const Filter::Tap tap : columns[x]) {
        sum += LoadQuad(sums + tap.index * channels + i) * tap.weight;
      }
      sum *= factor;
      if (end - (output + i) >= 4) {
        StoreQuad(sum, output + i);
      } else {
        for (int64_t k = i; k < channels; ++k) output[k] = sum[k - i];
      }
    }
  }
}

template <typename Product>
void SpreadRow(const ImageView& image, absl::Span<const Filter::Tap> rows, const Filter& columns,
               int64_t count, double* output) {
  std::fill_n(output, count, 0.0);
  for (const Filter::Tap row : rows) {
    const auto* pixel = static_cast<const float*>(image.Row(row.index));
    for (int64_t x = 0; x < image.width; ++x, pixel += image.channels) {
      for (const Filter::Tap column : columns[x]) {
        double* sums = output + column.index * image.channels;
        for (int64_t i = 0; i < image.channels; ++i)
          sums[i] += Product{pixel[i]} * row.weight * column.weight;
      }
    }
  }
}

template void SpreadRow<float>(const ImageView&, absl::Span<const Filter::Tap>, const Filter&,
                               int64_t, double*);
template void SpreadRow<double>(const ImageView&, absl::Span<const Filter::Tap>, const Filter&,
                                int64_t, double*);

}  // namespace runnel::internal
