#include "runnel/simd/pool_gradient.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/pool_gradient.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// A whole vector if `count` is kLanes.
HWY_INLINE Floats LoadSome(const float* from, size_t count) {
  return count == kLanes ? LoadFloats(from) : LoadFirst(from, count, Splat(0));
}
HWY_INLINE void AddSome(Floats x, float* to, size_t count) {
  const Floats sum = x + LoadSome(to, count);
  count == kLanes ? StoreFloats(sum, to) : StoreFirst(sum, to, count);
}

template <typename Visit>
HWY_INLINE void ForEachTap(const PoolRun& run, size_t first, Visit visit) {
  for (size_t a = 0; a < run.taps[0]; ++a) {
    for (size_t b = 0; b < run.taps[1]; ++b) {
      const size_t line = first + a * run.strides[0] + b * run.strides[1];
      for (size_t c = 0; c < run.taps[2]; ++c) visit(line + c * run.strides[2]);
    }
  }
}

HWY_INLINE void AddAtMaximum(const PoolRun& run, size_t first, size_t count, const float* input,
                             Floats gradient, float* result) {
  Floats best = LoadSome(input + first, count), winner = Splat(0), tap = Splat(0);
  ForEachTap(run, first, [&](size_t at) HWY_ATTR {
    const Floats x = LoadSome(input + at, count);
    const auto wins = x > best;
    best = hn::IfThenElse(wins, x, best);
    winner = hn::IfThenElse(wins, tap, winner);
    tap = tap + Splat(1);
  });
  ForEachTap(run, first, [&](size_t at) HWY_ATTR {
    AddSome(hn::IfThenElseZero(winner == Splat(0), gradient), result + at, count);
    winner = winner - Splat(1);
  });
}

HWY_INLINE void AddAtMaxima(const PoolRun& run, const float* input, const float* gradient,
                            float* result) {
  for (size_t p = 0; p < run.pixels; ++p, gradient += run.length) {
    size_t i = 0;
    for (; i + kLanes <= run.length; i += kLanes) {
      AddAtMaximum(run, p * run.step + i, kLanes, input, LoadFloats(gradient + i), result);
    }
    if (const size_t rest = run.length - i; rest > 0) {
      AddAtMaximum(run, p * run.step + i, rest, input, LoadSome(gradient + i, rest), result);
    }
  }
}

void MaxGradient(const PoolRun& given, const float* input, const float* gradient, float* result) {
  PoolRun run = given;
  if (run.taps[0] != 1 || run.taps[1] != 2 || run.taps[2] != 2) {
    return AddAtMaxima(run, input, gradient, result);
  }
  // With constant counts the loops over the usual window vanish.
  run.taps[0] = 1;
  run.taps[1] = run.taps[2] = 2;
  AddAtMaxima(run, input, gradient, result);
}

void AverageGradient(const PoolRun& given, const float* gradient, float* result) {
  const PoolRun run = given;
  const Floats divisor = Splat(static_cast<float>(run.divisor));
  for (size_t p = 0; p < run.pixels; ++p, gradient += run.length) {
    for (size_t i = 0; i < run.length; i += kLanes) {
      const size_t count = std::min(kLanes, run.length - i);
      const Floats share = LoadSome(gradient + i, count) / divisor;
      ForEachTap(run, p * run.step + i,
                 [&](size_t at) HWY_ATTR { AddSome(share, result + at, count); });
    }
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(MaxGradient);
HWY_EXPORT(AverageGradient);

void AddMaxPoolGradient(const PoolRun& run, const float* input, const float* gradient,
                        float* result) {
  HWY_DYNAMIC_DISPATCH(MaxGradient)(run, input, gradient, result);
}

void AddAveragePoolGradient(const PoolRun& run, const float* gradient, float* result) {
  HWY_DYNAMIC_DISPATCH(AverageGradient)(run, gradient, result);
}

}  // namespace runnel::internal::simd
#endif
