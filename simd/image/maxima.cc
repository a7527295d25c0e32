#include "runnel/simd/image/maxima.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/image/maxima.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <bool kHasWeights>
void FindEach(const MaximaRow row, const float* input, const float* weights, float* maxima,
              int32_t* labels) {
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<int32_t> integers;
  const auto floor = hn::Set(d, static_cast<float>(row.floor));
  const auto across = hn::Set(integers, row.across.label);
  int64_t result = 0;
  for (const TapSpan columns : row.columns) {
    ForEachVector(d, row.length, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
      const float* const first = input + row.rows.input + columns.input + at;
      auto best = row.has_floor ? floor : LoadSome(d, first, lanes);
      auto winner = hn::Set(integers, row.rows.fallback + columns.fallback);
      for (int32_t y = 0; y < row.rows.count; ++y) {
        auto label = hn::Set(integers, row.rows.label + y * row.down.label + columns.label);
        for (int32_t x = 0; x < columns.count; ++x, label += across) {
          auto value = LoadSome(d, first + y * row.down.input + x * row.across.input, lanes);
          if constexpr (kHasWeights) {
            const int64_t tap =
                row.rows.weight + y * row.down.weight + columns.weight + x * row.across.weight;
            value += LoadSome(d, weights + tap + at, lanes);
          }
          const auto is_larger = value > best;
          best = hn::IfThenElse(is_larger, value, best);
          winner = hn::IfThenElse(hn::RebindMask(integers, is_larger), label, winner);
        }
      }
      if (maxima != nullptr) StoreSome(best, d, maxima + result + at, lanes);
      if (labels != nullptr) StoreSome(winner, integers, labels + result + at, lanes);
    });
    result += row.pitch;
  }
}

void FindRowMaxima(const MaximaRow& row, const float* input, const float* weights, float* maxima,
                   int32_t* labels) {
  (weights != nullptr ? FindEach<true> : FindEach<false>)(row, input, weights, maxima, labels);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindRowMaxima);

void FindMaxima(const MaximaRow& row, const float* input, const float* weights, float* maxima,
                int32_t* labels) {
  HWY_DYNAMIC_DISPATCH(FindRowMaxima)(row, input, weights, maxima, labels);
}

}  // namespace runnel::internal::simd
#endif
