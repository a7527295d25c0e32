// The maxima of windows over images with channels last, and where they lie: what dilation, pooling
// with indices and fractional pooling share with their gradients. All take any of RealTypes.
#pragma once

#include <optional>

#include "runnel/ops/compute/window.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/image/maxima.h"

namespace runnel::internal {

// Labels are int32, so an image or a filter may not have more pixels than that can number.
absl::Status CheckFewPixels(int64_t height, int64_t width);

// The windows along one axis of an image.
struct MaximaAxis {
  // Which pixel a label numbers: the image's, or the filter's. In pooling it is the image's, and
  // there is no filter.
  enum class Labels { kImage, kFilter, kPooled };

  // Neighbours along the axis lie so many pixels apart in the image, and in the filter.
  static MaximaAxis Sliding(const WindowAxis& axis, int64_t image_pitch, int64_t filter_pitch,
                            int64_t channels, Labels labels);
  // Window i runs from bounds[i] to bounds[i + 1], which it includes if it `overlaps` the next.
  // None is empty. Labels number the image's pixels.
  static MaximaAxis Between(absl::Span<const int64_t> bounds, bool overlaps, int64_t size,
                            int64_t image_pitch, int64_t channels);

  CountedVector<simd::TapSpan> spans;
  simd::TapStep step;
  int64_t most_taps;
};

struct WindowMaxima {
  // Every size must be known.
  static WindowMaxima Sliding(DataType type, const TensorShape& images, const Window& window,
                              MaximaAxis::Labels labels);

  // Gives the maxima, or their labels, or both. `weights` may be null.
  void operator()(const KernelContext& c, const void* input, const void* weights, void* maxima,
                  int32_t* labels) const;
  // The same for some windows of one row of the batch, of which each gives `length` results. The
  // last two arrays begin with the first of those.
  void Row(int64_t row, absl::Span<const simd::TapSpan> windows, int64_t length, const void* input,
           const void* weights, void* maxima, int32_t* labels) const;

  int64_t count_rows() const { return images.dim(0) * std::ssize(rows.spans); }
  int64_t row_size() const { return std::ssize(columns.spans) * images.dim(3); }
  double row_nanoseconds() const;

  DataType type;
  TensorShape images;
  MaximaAxis rows;
  MaximaAxis columns;
  // See simd::MaximaRow. For integers any floor stands for the lowest of the type.
  std::optional<double> floor;
};

// Sets `sums`, which has `sums_each` elements for each part, from `values` of `shape`, which is
// [parts, pixels, channels]: each is added to the pixel that its label names. Integers wrap.
void AddAtLabels(const KernelContext& c, DataType type, const TensorShape& shape,
                 const void* values, const int32_t* labels, int64_t sums_each, void* sums);

// Calls visit(channel), for visits that are independent. The compiler vectorises a loop of a fixed
// length.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachChannel(int64_t channels, Visit visit) {
  constexpr int64_t kAtOnce = 4;
  int64_t i = 0;
  for (; i + kAtOnce <= channels; i += kAtOnce) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t k = 0; k < kAtOnce; ++k) visit(i + k);
  }
  for (; i < channels; ++i) visit(i);
}

}  // namespace runnel::internal
