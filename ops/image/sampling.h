// Where the pixels of a resized axis lie on the original one. The arithmetic is in float and in
// TensorFlow's order, since a coordinate that rounds otherwise may pick another pixel.
#pragma once

#include <cstdint>
#include <span>

#include "absl/types/span.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/image/resample.h"

namespace runnel::internal {

// The longest side that can be resized. Beyond it a float cannot tell neighbouring pixels apart.
inline constexpr int64_t kMaxResizedSide = int64_t{1} << 24;

// Both sizes are in [1, kMaxResizedSide].
struct ResizedAxis {
  int64_t original;
  int64_t resized;
  bool align_corners;
  bool half_pixel_centers;
};

using simd::Blend;

// The two pixels around `position`, on an axis of `size` pixels. Outside it, the nearest end.
Blend BlendAt(float position, int64_t size);

// For each pixel of one axis, the pixels of another whose weighted sum it is.
class Filter {
 public:
  using Tap = simd::Tap;

  int64_t size() const { return static_cast<int64_t>(starts_.size()) - 1; }
  int64_t num_taps() const { return static_cast<int64_t>(taps_.size()); }
  absl::Span<const Tap> operator[](int64_t i) const {
    return {taps_.data() + starts_[i], starts_[i + 1] - starts_[i]};
  }

  // All the taps, and where those of `count` pixels from `first` on start and end among them.
  const Tap* taps() const { return taps_.data(); }
  std::span<const size_t> starts(size_t first, size_t count) const {
    return {starts_.data() + first, count + 1};
  }

  // Pixels are built in order: their taps, then EndPixel.
  void AddTap(int64_t index, float weight) {
    WatchedPushBack(taps_, {static_cast<int32_t>(index), weight});
  }
  void EndPixel() { WatchedPushBack(starts_, taps_.size()); }

  // The filter that carries gradients back to the `size` pixels that this one reads.
  Filter Transposed(int64_t size) const;

 private:
  CountedVector<Tap> taps_;
  CountedVector<size_t> starts_ = {0};
};

// Original pixels for each resized one.
float ScaleOf(const ResizedAxis& axis);

CountedVector<Blend> LinearBlends(const ResizedAxis& axis);
Filter LinearFilter(const ResizedAxis& axis);
// The same, but with two taps for each pixel even where both name one pixel.
Filter TwoTapFilter(const ResizedAxis& axis);
Filter CubicFilter(const ResizedAxis& axis);
// One tap for each pixel.
Filter NearestFilter(const ResizedAxis& axis);
// A pixel's weights sum to ScaleOf(axis).
Filter AreaFilter(const ResizedAxis& axis);

}  // namespace runnel::internal
