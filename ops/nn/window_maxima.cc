#include "runnel/ops/nn/window_maxima.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/cpu/lane.h"

namespace runnel::internal {
namespace {

// The maxima of one window, which start from `floor`, with no weights and no labels.
template <typename T>
void FindPlainMaxima(const simd::MaximaRow& row, simd::TapSpan columns, const T* pixels, T floor,
                     T* __restrict maxima) {
  const int64_t length = row.length;
  std::fill_n(maxima, length, floor);
  for (int32_t y = 0; y < row.rows.count; ++y) {
    for (int32_t x = 0; x < columns.count; ++x) {
      const T* const pixel =
          pixels + row.rows.input + columns.input + y * row.down.input + x * row.across.input;
      ForEachChannel(length, [&](int64_t i) { maxima[i] = std::max(maxima[i], pixel[i]); });
    }
  }
}

// simd::FindMaxima for any type.
template <typename T>
void FindMaxima(const simd::MaximaRow& row, const void* input, const void* weights, void* maxima,
                int32_t* labels) {
  const auto* const pixels = static_cast<const T*>(input);
  const auto* const addends = static_cast<const T*>(weights);
  auto* const results = static_cast<T*>(maxima);
  if constexpr (std::is_same_v<T, float>)
    return simd::FindMaxima(row, pixels, addends, results, labels);
  T floor = std::numeric_limits<T>::lowest();
  if constexpr (std::is_floating_point_v<T>) floor = static_cast<T>(row.floor);
  int64_t result = 0;
  if (row.has_floor && addends == nullptr && labels == nullptr) {
    for (const simd::TapSpan columns : row.columns) {
      FindPlainMaxima(row, columns, pixels, floor,
                      results + std::exchange(result, result + row.pitch));
    }
    return;
  }
  for (const simd::TapSpan columns : row.columns) {
    for (int64_t i = 0; i < row.length; ++i) {
      const int64_t first = row.rows.input + columns.input + i,
                    first_weight = row.rows.weight + columns.weight + i;
      T best = row.has_floor ? floor : pixels[first];
      int32_t winner = row.rows.fallback + columns.fallback;
      for (int32_t y = 0; y < row.rows.count; ++y) {
        for (int32_t x = 0; x < columns.count; ++x) {
          T value = pixels[first + y * row.down.input + x * row.across.input];
          if (addends != nullptr) {
            const T addend = addends[first_weight + y * row.down.weight + x * row.across.weight];
            value = static_cast<T>(static_cast<simd::Wrapping<T>>(value) + addend);
          }
          // A branch here would often be mispredicted.
          const int32_t label =
              row.rows.label + y * row.down.label + columns.label + x * row.across.label;
          winner ^= (winner ^ label) & -int32_t{value > best};
          best = std::max(best, value);
        }
      }
      if (results != nullptr) results[result + i] = best;
      if (labels != nullptr) labels[result + i] = winner;
    }
    result += row.pitch;
  }
}

template <typename T>
void AddPixels(const void* values, const int32_t* labels, int64_t pixels, int64_t channels,
               void* sums) {
  const auto* value = static_cast<const T*>(values);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, value += channels, labels += channels) {
    for (const int64_t i : Watched(channels))
      static_cast<T*>(sums)[labels[i] * channels + i] += value[i];
  }
}

}  // namespace

absl::Status CheckFewPixels(int64_t height, int64_t width) {
  if (std::max({height, width, MultiplyDims(height, width)}) <= std::numeric_limits<int32_t>::max())
    return absl::OkStatus();
  return InvalidArgument("an image or a filter may have at most 2^31 - 1 pixels, got ", height,
                         " x ", width);
}

MaximaAxis MaximaAxis::Sliding(const WindowAxis& axis, int64_t image_pitch, int64_t filter_pitch,
                               int64_t channels, Labels labels) {
  const bool labels_image = labels != Labels::kFilter;
  if (labels == Labels::kPooled) filter_pitch = 0;
  // A step that leaves the image is never taken, and may be too large to multiply.
  const int64_t step = std::min(axis.dilation, axis.input) * image_pitch;
  MaximaAxis result = {.step = {step * channels, filter_pitch * channels,
                                static_cast<int32_t>(labels_image ? step : filter_pitch)},
                       .most_taps = std::min(axis.size, axis.input)};
  result.spans.reserve(axis.output);
  for (const int64_t i : Watched(axis.output, 20)) {
    const int64_t start = i * axis.stride - axis.pad_before;
    const auto taps_before = [&](int64_t position) {
      return std::clamp<int64_t>((position - start + axis.dilation - 1) / axis.dilation, 0,
                                 axis.size);
    };
    const int64_t count = taps_before(axis.input) - taps_before(0);
    const int64_t pixel = count > 0 ? (start + taps_before(0) * axis.dilation) * image_pitch : 0;
    const int64_t tap = count > 0 ? taps_before(0) * filter_pitch : 0;
    result.spans.push_back({.input = pixel * channels,
                            .weight = tap * channels,
                            .count = static_cast<int32_t>(count),
                            .label = static_cast<int32_t>(labels_image ? pixel : tap),
                            .fallback = static_cast<int32_t>(
                                labels_image ? std::max<int64_t>(start, 0) * image_pitch : 0)});
  }
  return result;
}

MaximaAxis MaximaAxis::Between(absl::Span<const int64_t> bounds, bool overlaps, int64_t size,
                               int64_t image_pitch, int64_t channels) {
  MaximaAxis result = {.step = {image_pitch * channels, 0, static_cast<int32_t>(image_pitch)},
                       .most_taps = 0};
  result.spans.reserve(bounds.size() - 1);
  for (const int64_t i : Watched(std::ssize(bounds) - 1)) {
    const int64_t count = std::min(bounds[i + 1], size - overlaps) + overlaps - bounds[i];
    const auto pixel = static_cast<int32_t>(bounds[i] * image_pitch);
    result.spans.push_back({pixel * channels, 0, static_cast<int32_t>(count), pixel, pixel});
    result.most_taps = std::max(result.most_taps, count);
  }
  return result;
}

WindowMaxima WindowMaxima::Sliding(DataType type, const TensorShape& images, const Window& window,
                                   MaximaAxis::Labels labels) {
  const WindowAxis& width = window.axis(1);
  return {type, images,
          MaximaAxis::Sliding(window.axis(0), width.input, width.size, window.channels, labels),
          MaximaAxis::Sliding(width, 1, 1, window.channels, labels)};
}

double WindowMaxima::row_nanoseconds() const {
  const double each = type == DT_FLOAT ? 1 + 0.1 * images.dim(3) : 1.0 * images.dim(3);
  return 20 + each * (1.0 * rows.most_taps * columns.most_taps + 2) * columns.spans.size();
}

void WindowMaxima::Row(int64_t row, absl::Span<const simd::TapSpan> windows, int64_t length,
                       const void* input, const void* weights, void* maxima,
                       int32_t* labels) const {
  const auto find = ForType(RealTypes(), type, []<typename T>() { return &FindMaxima<T>; });
  const int64_t bytes = ElementBytes(type), height = std::ssize(rows.spans);
  const char* const image =
      static_cast<const char*>(input) + row / height * images.Count(1) * bytes;
  simd::MaximaRow part = {.rows = rows.spans[row % height],
                          .down = rows.step,
                          .across = columns.step,
                          .pitch = length,
                          .has_floor = floor.has_value(),
                          .floor = floor.value_or(0)};
  const auto at = [&]<typename T>(T* array, int64_t offset) {
    return array == nullptr ? nullptr : array + offset;
  };
  const double taps = 1 + 1.0 * part.rows.count * columns.most_taps;
  for (const auto [first, count] : Pieces(std::ssize(windows), 0.25 * taps * length)) {
    part.columns = {windows.data() + first, static_cast<size_t>(count)};
    for (const auto [channel, size] : Pieces(length, 0.01 * taps)) {
      part.length = size;
      const int64_t result = first * length + channel;
      find(part, image + channel * bytes, at(static_cast<const char*>(weights), channel * bytes),
           at(static_cast<char*>(maxima), result * bytes), at(labels, result));
    }
  }
}

void WindowMaxima::operator()(const KernelContext& c, const void* input, const void* weights,
                              void* maxima, int32_t* labels) const {
  c.ParallelFor(count_rows(), row_nanoseconds(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = row * row_size();
      Row(row, columns.spans, images.dim(3), input, weights,
          maxima == nullptr ? nullptr : static_cast<char*>(maxima) + start * ElementBytes(type),
          labels == nullptr ? nullptr : labels + start);
    }
  });
}

void AddAtLabels(const KernelContext& c, DataType type, const TensorShape& shape,
                 const void* values, const int32_t* labels, int64_t sums_each, void* sums) {
  const auto add =
      ForType(RealTypes(), type, []<typename T>() { return &AddPixels<simd::Wrapping<T>>; });
  const int64_t bytes = ElementBytes(type), each = shape.Count(1);
  c.ParallelFor(shape.dim(0), 1.0 * each + 0.1 * sums_each, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      char* const own = static_cast<char*>(sums) + part * sums_each * bytes;
      WatchedFill(own, sums_each * bytes);
      add(static_cast<const char*>(values) + part * each * bytes, labels + part * each,
          shape.dim(1), shape.dim(2), own);
    }
  });
}

}  // namespace runnel::internal
