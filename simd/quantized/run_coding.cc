#include "runnel/simd/quantized/run_coding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/simd/cpu/core_speed.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/run_coding.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/quantized/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

struct Extremes {
  HWY_INLINE Extremes() : low(hn::Zero(FloatTag())), high(low), poison(low) {}

  HWY_INLINE void Take(Floats x) {
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    poison = hn::MulAdd(x, hn::Zero(FloatTag()), poison);
  }

  Floats low, high;
  Floats poison;  // Zero times each value, which is NaN unless that is finite.
};

FloatRange Measure(const float* values, size_t count) {
  const FloatTag d;
  // Four chains hide the latency of a multiply-add.
  Extremes chains[4];
  size_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    RUNNEL_UNROLLED for (size_t j = 0; j < 4; ++j) chains[j].Take(
        hn::LoadU(d, values + i + j * kLanes));
  }
  Extremes& all = chains[0];
  for (; i < count; i += kLanes) {
    all.Take(FirstLanes<float>(std::min(kLanes, count - i)).Read(values + i));
  }
  RUNNEL_UNROLLED for (size_t j = 1; j < 4; ++j) {
    all.low = hn::Min(all.low, chains[j].low);
    all.high = hn::Max(all.high, chains[j].high);
    all.poison = hn::Add(all.poison, chains[j].poison);
  }
  return {hn::GetLane(hn::MinOfLanes(d, all.low)), hn::GetLane(hn::MaxOfLanes(d, all.high)),
          hn::AllFalse(d, hn::IsNaN(all.poison))};
}

void Encode(const RunCoding& coding, const float* values, size_t count, uint8_t* codes) {
  const FloatTag d;
  const Rounder rounder(0, 255);
  const Floats factor = hn::Set(d, 1 / coding.scale);
  const Floats zero = hn::Set(d, static_cast<float>(coding.zero));
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    WriteCodes(rounder.Codes(Fused(hn::LoadU(d, values + i), factor, zero)), codes + i);
  }
  if (i == count) return;
  const Floats last = FirstLanes<float>(count - i).Read(values + i);
  WriteCodes(rounder.Codes(Fused(last, factor, zero)), codes + i, count - i);
}

void EncodeRows(const float* values, size_t rows, size_t columns, uint8_t* codes, float* scales,
                int32_t* zeros) {
  // A row's coding takes a long chain of steps, which those of the next rows can overlap.
  constexpr size_t kTogether = 4;
  for (size_t first = 0; first < rows; first += kTogether) {
    const size_t end = std::min(rows, first + kTogether);
    for (size_t i = first; i < end; ++i) {
      const RunCoding coding = RunCoding::For(Measure(values + i * columns, columns));
      scales[i] = coding.scale;
      zeros[i] = coding.zero;
    }
    for (size_t i = first; i < end; ++i) {
      Encode({scales[i], zeros[i]}, values + i * columns, columns, codes + i * columns);
    }
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(Measure);
HWY_EXPORT(Encode);
HWY_EXPORT(EncodeRows);

FloatRange FloatRange::Of(const float* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(Measure)(values, count);
}

void FloatRange::Join(const FloatRange& other) {
  *this = {std::min(low, other.low), std::max(high, other.high), is_finite && other.is_finite};
}

RunCoding RunCoding::For(const FloatRange& range) {
  using Limits = std::numeric_limits<float>;
  if (!range.is_finite) return {Limits::quiet_NaN(), 0};
  // Neither the width of the range nor the inverse of the scale may overflow.
  constexpr float kStep = 1.0f / 255;
  const float scale = std::max(range.high * kStep - range.low * kStep, Limits::min());
  return {scale, std::min(255, static_cast<int32_t>(0.5f - range.low / scale))};
}

void RunCoding::Quantize(const float* values, size_t count, uint8_t* codes) const {
  HWY_DYNAMIC_DISPATCH(Encode)(*this, values, count, codes);
}

void QuantizeRows(const float* values, size_t rows, size_t columns, uint8_t* codes, float* scales,
                  int32_t* zeros) {
  HWY_DYNAMIC_DISPATCH(EncodeRows)(values, rows, columns, codes, scales, zeros);
}

double QuantizingNanoseconds(size_t values, size_t rows) {
  // Each value is read twice and its code is written. A row waits for two divisions.
  return 8.0 * rows + 9.0 * values / Core().bytes_per_nanosecond;
}

}  // namespace runnel::internal::simd
#endif
