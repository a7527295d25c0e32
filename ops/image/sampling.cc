#include "runnel/ops/image/sampling.h"

#include "runnel/base/watched_algorithms.h"

#include <algorithm>
#include <cmath>

namespace runnel::internal {
namespace {

int64_t Inside(int64_t index, int64_t size) { return std::clamp<int64_t>(index, 0, size - 1); }

float PositionOf(int64_t pixel, const ResizedAxis& axis) {
  const auto x = static_cast<float>(pixel);
  return axis.half_pixel_centers ? std::fma(x + 0.5f, ScaleOf(axis), -0.5f) : x * ScaleOf(axis);
}

// The cubic convolution kernel with parameter `a`, at a distance of at most 2.
float CubicWeight(double a, double x) {
  return static_cast<float>(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                                   : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

}  // namespace

Blend BlendAt(float position, int64_t size) {
  const float below = std::floor(position);
  const auto low = static_cast<int64_t>(below);
  return {static_cast<int32_t>(Inside(low, size)),
          static_cast<int32_t>(Inside(low + (position > below), size)), position - below};
}

Filter Filter::Transposed(int64_t size) const {
  Filter result;
  result.taps_ = WatchedZeros<CountedVector<Tap>>(taps_.size());
  result.starts_ = WatchedZeros<CountedVector<size_t>>(size + 1);
  for (const int64_t i : Watched(taps_.size())) ++result.starts_[taps_[i].index + 1];
  CountedVector<size_t> next;
  next.reserve(size);
  for (const int64_t i : Watched(size)) {
    next.push_back(result.starts_[i]);
    result.starts_[i + 1] += result.starts_[i];
  }
  for (int32_t i = 0; i < this->size(); ++i) {
    NoteStep(i);
    for (const Tap& tap : (*this)[i]) result.taps_[next[tap.index]++] = {i, tap.weight};
  }
  return result;
}

float ScaleOf(const ResizedAxis& axis) {
  const int ends = axis.align_corners && axis.original > 1 && axis.resized > 1;
  return static_cast<float>(axis.original - ends) / static_cast<float>(axis.resized - ends);
}

CountedVector<Blend> LinearBlends(const ResizedAxis& axis) {
  auto blends = WatchedZeros<CountedVector<Blend>>(axis.resized);
  for (const int64_t i : Watched(axis.resized, 10)) {
    blends[i] = BlendAt(PositionOf(i, axis), axis.original);
  }
  return blends;
}

Filter LinearFilter(const ResizedAxis& axis) {
  Filter filter;
  for (const int64_t i : Watched(axis.resized, 10)) {
    const Blend blend = BlendAt(PositionOf(i, axis), axis.original);
    if (blend.low == blend.high) {
      filter.AddTap(blend.low, 1);
    } else {
      filter.AddTap(blend.low, 1 - blend.fraction);
      filter.AddTap(blend.high, blend.fraction);
    }
    filter.EndPixel();
  }
  return filter;
}

Filter TwoTapFilter(const ResizedAxis& axis) {
  Filter filter;
  for (const Blend& blend : LinearBlends(axis)) {
    filter.AddTap(blend.low, 1 - blend.fraction);
    filter.AddTap(blend.high, blend.fraction);
    filter.EndPixel();
  }
  return filter;
}

Filter CubicFilter(const ResizedAxis& axis) {
  // TensorFlow reads its weights from a table with this many entries between two pixels.
  constexpr float kSteps = 1024;
  // With half-pixel centres, taps outside the image are dropped and the others scaled to sum to 1.
  // Without, they read the edge.
  const bool drops_taps = axis.half_pixel_centers;
  const double a = axis.half_pixel_centers ? -0.5 : -0.75;
  Filter filter;
  for (const int64_t i : Watched(axis.resized, 10)) {
    const float position = PositionOf(i, axis);
    const float below = std::floor(position);
    const double fraction = std::nearbyint((position - below) * kSteps) / kSteps;
    const int64_t first = static_cast<int64_t>(below) - 1;
    float weights[4];
    float sum = 0;
    for (int k = 0; k < 4; ++k) {
      const bool is_dropped = drops_taps && Inside(first + k, axis.original) != first + k;
      weights[k] = is_dropped ? 0 : CubicWeight(a, std::abs(k - 1 - fraction));
      sum += weights[k];
    }
    const float factor = drops_taps && sum != 0 ? 1 / sum : 1;
    for (int k = 0; k < 4; ++k)
      filter.AddTap(Inside(first + k, axis.original), weights[k] * factor);
    filter.EndPixel();
  }
  return filter;
}

Filter NearestFilter(const ResizedAxis& axis) {
  const float scale = ScaleOf(axis);
  Filter filter;
  for (const int64_t i : Watched(axis.resized, 10)) {
    const float position = (static_cast<float>(i) + (axis.half_pixel_centers ? 0.5f : 0)) * scale;
    const float nearest = axis.align_corners ? std::round(position) : position;
    filter.AddTap(Inside(static_cast<int64_t>(nearest), axis.original), 1);
    filter.EndPixel();
  }
  return filter;
}

Filter AreaFilter(const ResizedAxis& axis) {
  const float scale = ScaleOf(axis);
  Filter filter;
  for (const int64_t i : Watched(axis.resized, 10)) {
    const float begin = static_cast<float>(i) * scale;
    const float end = static_cast<float>(i + 1) * scale;
    const auto stop = static_cast<int64_t>(std::ceil(end));
    for (auto pixel = static_cast<int64_t>(begin); pixel < stop; ++pixel) {
      const auto left = static_cast<float>(pixel);
      const float right = left + 1;
      const bool covers_span = left < begin && right > end;
      filter.AddTap(Inside(pixel, axis.original),
                    covers_span ? scale : std::min(right, end) - std::max(left, begin));
    }
    filter.EndPixel();
  }
  return filter;
}

}  // namespace runnel::internal
