#include "runnel/simd/movement/row_shuffle.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/movement/row_shuffle.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
constexpr hn::ScalableTag<int32_t> kIntTag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;
using IntVector = hn::Vec<hn::ScalableTag<int32_t>>;
constexpr size_t kVectorLanes = hn::MaxLanes(kFloatTag);

// The two vectors that a step reads, and its tables.
struct Window {
  HWY_INLINE IntVector Indices(size_t tap) const {
    return hn::BitCast(kIntTag, hn::Load(kFloatTag, tables + 2 * tap * kVectorLanes));
  }
  HWY_INLINE FloatVector Weights(size_t tap) const {
    return hn::Load(kFloatTag, tables + (2 * tap + 1) * kVectorLanes);
  }
  HWY_INLINE FloatVector Values(size_t tap) const {
    const IntVector indices = Indices(tap);
#if HWY_TARGET == HWY_AVX3
    return {_mm512_permutex2var_ps(low.raw, indices.raw, high.raw)};
#else
    const IntVector last = hn::Set(kIntTag, int32_t{kVectorLanes - 1});
    const auto lanes = hn::IndicesFromVec(kFloatTag, hn::And(indices, last));
    return hn::IfThenElse(hn::RebindMask(kFloatTag, indices > last),
                          hn::TableLookupLanes(high, lanes), hn::TableLookupLanes(low, lanes));
#endif
  }

  FloatVector low;
  FloatVector high;
  const float* tables;
};

// A step stores a whole vector, and the next overwrites what was not its own.
template <typename Combine>
HWY_INLINE void RunSteps(const RowShuffle::Program program, const float* row, float* results,
                         Combine combine) {
  const float* tables = program.tables;
  for (const RowShuffle::Step step : program.steps) {
    const float* source = row + step.source;
    const Window window{hn::LoadU(kFloatTag, source), hn::LoadU(kFloatTag, source + kVectorLanes),
                        tables};
    StoreSome(combine(window), kFloatTag, results + step.result, program.results - step.result);
    tables += 2 * program.taps_each * kVectorLanes;
  }
}

void PickLanes(const RowShuffle::Program& program, const float* row, float* results) {
  RunSteps(program, row, results,
           [](const Window& window) RUNNEL_VECTOR_LAMBDA { return window.Values(0); });
}

void BlendLanes(const RowShuffle::Program& program, const float* row, float* results) {
  RunSteps(program, row, results, [](const Window& window) RUNNEL_VECTOR_LAMBDA {
    const FloatVector a = window.Values(0);
    return a + (window.Values(1) - a) * window.Weights(1);
  });
}

void FilterLanes(const RowShuffle::Program& program, const float* row, float factor,
                 float* results) {
  const size_t taps = program.taps_each;
  RunSteps(program, row, results, [=](const Window& window) RUNNEL_VECTOR_LAMBDA {
    FloatVector sum = hn::Zero(kFloatTag);
    _Pragma("GCC unroll 4") for (size_t tap = 0; tap < taps; ++tap) {
      // A weight of 0 would not hide an infinity.
      const auto is_present = window.Indices(tap) > hn::Set(kIntTag, RowShuffle::kAbsent);
      sum = hn::IfThenElse(hn::RebindMask(kFloatTag, is_present),
                           sum + window.Values(tap) * window.Weights(tap), sum);
    }
    return sum * hn::Set(kFloatTag, factor);
  });
}

size_t ShuffledLanes() { return kVectorLanes; }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickLanes);
HWY_EXPORT(BlendLanes);
HWY_EXPORT(FilterLanes);
HWY_EXPORT(ShuffledLanes);

std::optional<RowShuffle> RowShuffle::Plan(std::span<const Tap> taps, size_t taps_each,
                                           size_t row_length, size_t max_steps) {
  if (row_length < kShortestRow) return std::nullopt;
  const size_t lanes = HWY_DYNAMIC_DISPATCH(ShuffledLanes)();
  RowShuffle plan;
  plan.taps_each_ = taps_each;
  plan.results_ = taps.size() / taps_each;
  for (size_t result = 0; result < plan.results_;) {
    const size_t first = result;
    size_t low = row_length, high = 0;
    for (; result < std::min(plan.results_, first + lanes); ++result) {
      size_t new_low = low;
      for (const Tap& tap : taps.subspan(result * taps_each, taps_each)) {
        if (tap.index == kAbsent) continue;
        new_low = std::min<size_t>(new_low, tap.index);
        high = std::max<size_t>(high, tap.index);
      }
      if (high - new_low >= 2 * lanes) break;
      low = new_low;
    }
    if (result == first || plan.steps_.size() == max_steps) return std::nullopt;
    plan.steps_.push_back({static_cast<uint32_t>(std::min(low, row_length - 2 * lanes)),
                           static_cast<uint32_t>(first)});
  }

  plan.tables_ = AlignedArray(plan.steps_.size() * taps_each * 2 * lanes, sizeof(float));
  float* table = plan.tables_.data<float>();
  for (size_t i = 0; i < plan.steps_.size(); ++i) {
    const Step step = plan.steps_[i];
    const size_t end = i + 1 < plan.steps_.size() ? plan.steps_[i + 1].result : plan.results_;
    for (size_t k = 0; k < taps_each; ++k, table += 2 * lanes) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t result = step.result + lane;
        Tap tap = result < end ? taps[result * taps_each + k] : Tap{kAbsent, 0};
        if (tap.index != kAbsent) tap.index -= static_cast<int32_t>(step.source);
        std::memcpy(table + lane, &tap.index, sizeof(float));
        table[lanes + lane] = tap.weight;
      }
    }
  }
  return plan;
}

void RowShuffle::Pick(const float* row, float* results) const {
  HWY_DYNAMIC_DISPATCH(PickLanes)(program(), row, results);
}

void RowShuffle::Blend(const float* row, float* results) const {
  HWY_DYNAMIC_DISPATCH(BlendLanes)(program(), row, results);
}

void RowShuffle::Filter(const float* row, float factor, float* results) const {
  HWY_DYNAMIC_DISPATCH(FilterLanes)(program(), row, factor, results);
}

}  // namespace runnel::internal::simd
#endif
