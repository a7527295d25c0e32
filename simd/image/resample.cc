#include "runnel/simd/image/resample.h"

#include <algorithm>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/resample.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
// For pixels of up to four channels. A wider vector would more often span two cache lines.
using QuadTag = hn::CappedTag<float, 4>;

// In both loops over pixels, a vector may reach past its pixel as far as the row goes. What it
// writes there, the next pixel overwrites.

template <typename D>
HWY_INLINE void BlendEachPixel(D d, const PixelRow row, std::span<const Blend> columns,
                               float* results) {
  const size_t length = row.width * row.channels;
  constexpr size_t kLanes = hn::MaxLanes(D());
  const size_t reach = (row.channels + kLanes - 1) / kLanes * kLanes;
  size_t room = columns.size() * row.channels;
  for (const Blend blend : columns) {
    const size_t low = blend.low * row.channels, high = blend.high * row.channels;
    const auto fraction = hn::Set(d, blend.fraction);
    const auto blend_lanes = [&](size_t i, size_t count) RUNNEL_VECTOR_LAMBDA {
      const auto a = LoadSome(d, row.data + low + i, count);
      StoreSome(a + (LoadSome(d, row.data + high + i, count) - a) * fraction, d, results + i,
                count);
    };
    if (reach <= room && high + reach <= length) [[likely]] {
      for (size_t i = 0; i < reach; i += kLanes) blend_lanes(i, kLanes);
    } else {
      ForEachVector(d, row.channels, blend_lanes);
    }
    results += row.channels;
    room -= row.channels;
  }
}

// The sums of so many pixels are made side by side, since each addition waits for the one before.
constexpr size_t kPixelsAtOnce = 4;

// For pixels that fit one vector and have `count` taps each, none of which is near the row's end.
template <typename D>
HWY_INLINE void FilterSideBySide(D d, const PixelRow row, const Tap* taps, size_t count,
                                 float factor, float* results) {
  hn::Vec<D> sums[kPixelsAtOnce];
  RUNNEL_UNROLLED for (auto& sum : sums) sum = hn::Zero(d);
  for (size_t k = 0; k < count; ++k) {
    RUNNEL_UNROLLED for (size_t x = 0; x < kPixelsAtOnce; ++x) {
      const Tap& tap = taps[x * count + k];
      sums[x] =
          sums[x] + hn::LoadU(d, row.data + tap.index * row.channels) * hn::Set(d, tap.weight);
    }
  }
  RUNNEL_UNROLLED for (size_t x = 0; x < kPixelsAtOnce; ++x)
      hn::StoreU(sums[x] * hn::Set(d, factor), d, results + x * row.channels);
}

template <typename D>
HWY_INLINE void FilterEachPixel(D d, const PixelRow row, const Tap* taps,
                                std::span<const size_t> starts, float factor, float* results) {
  const size_t length = row.width * row.channels, pixels = starts.size() - 1;
  constexpr size_t kLanes = hn::MaxLanes(D());
  // A pixel's last tap is its furthest.
  const auto suits_side_by_side = [&](size_t x) {
    if (row.channels > kLanes || x + kPixelsAtOnce + kLanes > pixels) return false;
    const size_t count = starts[x + 1] - starts[x];
    for (size_t i = x + 1; i <= x + kPixelsAtOnce; ++i) {
      if (count == 0 || starts[i] - starts[i - 1] != count ||
          taps[starts[i] - 1].index * row.channels + kLanes > length)
        return false;
    }
    return true;
  };
  for (size_t x = 0; x < pixels; ++x, results += row.channels) {
    for (; suits_side_by_side(x); x += kPixelsAtOnce, results += kPixelsAtOnce * row.channels) {
      FilterSideBySide(d, row, taps + starts[x], starts[x + 1] - starts[x], factor, results);
    }
    const std::span own(taps + starts[x], taps + starts[x + 1]);
    for (size_t i = 0; i < row.channels; i += hn::MaxLanes(d)) {
      auto sum = hn::Zero(d);
      for (const Tap tap : own) {
        const size_t at = tap.index * row.channels + i;
        sum = sum + LoadSome(d, row.data + at, length - at) * hn::Set(d, tap.weight);
      }
      StoreSome(sum * hn::Set(d, factor), d, results + i, (pixels - x) * row.channels - i);
    }
  }
}

void BlendAlongRow(const PixelRow& row, std::span<const Blend> columns, float* results) {
  if (row.channels <= 4) return BlendEachPixel(QuadTag(), row, columns, results);
  BlendEachPixel(FloatTag(), row, columns, results);
}

void FilterAlongRow(const PixelRow& row, const Tap* taps, std::span<const size_t> starts,
                    float factor, float* results) {
  if (row.channels <= 4) return FilterEachPixel(QuadTag(), row, taps, starts, factor, results);
  FilterEachPixel(FloatTag(), row, taps, starts, factor, results);
}

void BlendAcrossRows(const float* low, const float* high, float fraction, size_t count,
                     float* results) {
  const FloatTag d;
  ForEachVector(d, count, [&](size_t i, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto a = LoadSome(d, low + i, lanes);
    StoreSome(a + (LoadSome(d, high + i, lanes) - a) * hn::Set(d, fraction), d, results + i, lanes);
  });
}

template <size_t kRows>
void AddSoManyRows(const WeightedRow* given, bool is_first, size_t count, float* sums) {
  const FloatTag d;
  WeightedRow rows[kRows];
  RUNNEL_UNROLLED for (size_t k = 0; k < kRows; ++k) rows[k] = given[k];
  ForEachVector(d, count, [&](size_t i, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    auto sum = is_first ? hn::Zero(d) : LoadSome(d, sums + i, lanes);
    RUNNEL_UNROLLED for (const WeightedRow& row : rows) {
      sum = sum + LoadSome(d, row.data + i, lanes) * hn::Set(d, row.weight);
    }
    StoreSome(sum, d, sums + i, lanes);
  });
}

void AddAcrossRows(std::span<const WeightedRow> rows, bool is_first, size_t count, float* sums) {
  static constexpr decltype(&AddSoManyRows<1>) kLoops[kMaxRowsAtOnce] = {
      AddSoManyRows<1>, AddSoManyRows<2>, AddSoManyRows<3>, AddSoManyRows<4>};
  kLoops[rows.size() - 1](rows.data(), is_first, count, sums);
}

template <typename T>
void ConvertSamples(const T* __restrict samples, size_t count, float* __restrict floats) {
  const FloatTag d;
  constexpr size_t kLanes = hn::MaxLanes(FloatTag());
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    if constexpr (sizeof(T) < sizeof(int32_t)) {
      const auto narrow = hn::LoadU(hn::Rebind<T, FloatTag>(), samples + i);
      const auto wide = hn::PromoteTo(hn::Rebind<int32_t, FloatTag>(), narrow);
      hn::StoreU(hn::ConvertTo(d, wide), d, floats + i);
    } else {
      // The compiler vectorises a loop of a fixed length, where the target has the conversion.
      for (size_t j = 0; j < kLanes; ++j) floats[i + j] = static_cast<float>(samples[i + j]);
    }
  }
  for (; i < count; ++i) floats[i] = static_cast<float>(samples[i]);
}

const auto* SampleLoops() {
  static constexpr std::tuple kLoops = {&ConvertSamples<float>,   &ConvertSamples<double>,
                                        &ConvertSamples<int8_t>,  &ConvertSamples<uint8_t>,
                                        &ConvertSamples<int16_t>, &ConvertSamples<uint16_t>,
                                        &ConvertSamples<int32_t>, &ConvertSamples<int64_t>};
  return &kLoops;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(BlendAlongRow);
HWY_EXPORT(FilterAlongRow);
HWY_EXPORT(BlendAcrossRows);
HWY_EXPORT(AddAcrossRows);
HWY_EXPORT(SampleLoops);

void BlendPixels(const PixelRow& row, std::span<const Blend> columns, float* results) {
  HWY_DYNAMIC_DISPATCH(BlendAlongRow)(row, columns, results);
}

void FilterPixels(const PixelRow& row, const Tap* taps, std::span<const size_t> starts,
                  float factor, float* results) {
  HWY_DYNAMIC_DISPATCH(FilterAlongRow)(row, taps, starts, factor, results);
}

void BlendRows(const float* low, const float* high, float fraction, size_t count, float* results) {
  HWY_DYNAMIC_DISPATCH(BlendAcrossRows)(low, high, fraction, count, results);
}

void AddRows(std::span<const WeightedRow> rows, bool is_first, size_t count, float* sums) {
  HWY_DYNAMIC_DISPATCH(AddAcrossRows)(rows, is_first, count, sums);
}

template <typename T>
void ToFloats(const T* samples, size_t count, float* floats) {
  std::get<decltype(&ToFloats<T>)> (*HWY_DYNAMIC_DISPATCH(SampleLoops)())(samples, count, floats);
}

template void ToFloats(const float*, size_t, float*);
template void ToFloats(const double*, size_t, float*);
template void ToFloats(const int8_t*, size_t, float*);
template void ToFloats(const uint8_t*, size_t, float*);
template void ToFloats(const int16_t*, size_t, float*);
template void ToFloats(const uint16_t*, size_t, float*);
template void ToFloats(const int32_t*, size_t, float*);
template void ToFloats(const int64_t*, size_t, float*);

}  // namespace runnel::internal::simd
#endif
