#include "runnel/simd/convolution/pool_gradient.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/pool_gradient.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// A whole vector if `count` is kLanes.
HWY_INLINE Floats LoadSome(const float* from, size_t count) {
  return count == kLanes ? LoadFloats(from) : LoadFirst(from, count, Splat(0));
}
template <bool kAdds = true>
HWY_INLINE void PutSome(Floats x, float* to, size_t count) {
  const Floats sum = kAdds ? x + LoadSome(to, count) : x;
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

template <bool kAdds>
HWY_INLINE void PutAtMaximum(const PoolRun& run, size_t first, size_t count, const float* input,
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
    PutSome<kAdds>(hn::IfThenElseZero(winner == Splat(0), gradient), result + at, count);
    winner = winner - Splat(1);
  });
}

template <bool kAdds>
HWY_INLINE void PutAtMaxima(const PoolRun& run, const float* input, const float* gradient,
                            float* result) {
  for (size_t p = 0; p < run.pixels; ++p, gradient += run.length) {
    size_t i = 0;
    for (; i + kLanes <= run.length; i += kLanes) {
      PutAtMaximum<kAdds>(run, p * run.step + i, kLanes, input, LoadFloats(gradient + i), result);
    }
    if (const size_t rest = run.length - i; rest > 0) {
      PutAtMaximum<kAdds>(run, p * run.step + i, rest, input, LoadSome(gradient + i, rest), result);
    }
  }
}

// The usual window of 2 x 2, for whole vectors, with its taps in registers.
void WriteAtMaximaOfFour(const PoolRun run, const float* input, const float* gradient,
                         float* result) {
  const size_t right = run.strides[2], down = run.strides[1];
  for (size_t p = 0; p < run.pixels; ++p, gradient += run.length) {
    for (size_t i = 0, at = p * run.step; i < run.length; i += kLanes, at += kLanes) {
      const Floats a = LoadFloats(input + at), b = LoadFloats(input + at + right);
      const Floats c = LoadFloats(input + at + down), d = LoadFloats(input + at + down + right);
      const auto b_wins = b > a;
      const Floats of_two = hn::IfThenElse(b_wins, b, a);
      const auto c_wins = c > of_two;
      const auto d_wins = d > hn::IfThenElse(c_wins, c, of_two);
      const Floats g = LoadFloats(gradient + i), for_three = hn::IfThenZeroElse(d_wins, g);
      const Floats for_two = hn::IfThenZeroElse(c_wins, for_three);
      StoreFloats(hn::IfThenZeroElse(b_wins, for_two), result + at);
      StoreFloats(hn::IfThenElseZero(b_wins, for_two), result + at + right);
      StoreFloats(hn::IfThenElseZero(c_wins, for_three), result + at + down);
      StoreFloats(hn::IfThenElseZero(d_wins, g), result + at + down + right);
    }
  }
}

void MaxGradient(const PoolRun run, bool adds, const float* input, const float* gradient,
                 float* result) {
  if (adds) return PutAtMaxima<true>(run, input, gradient, result);
  if (run.taps[0] == 1 && run.taps[1] == 2 && run.taps[2] == 2 && run.length % kLanes == 0) {
    return WriteAtMaximaOfFour(run, input, gradient, result);
  }
  PutAtMaxima<false>(run, input, gradient, result);
}

void AverageGradient(const PoolRun& given, const float* gradient, float* result) {
  const PoolRun run = given;
  const Floats divisor = Splat(static_cast<float>(run.divisor));
  for (size_t p = 0; p < run.pixels; ++p, gradient += run.length) {
    for (size_t i = 0; i < run.length; i += kLanes) {
      const size_t count = std::min(kLanes, run.length - i);
      const Floats share = LoadSome(gradient + i, count) / divisor;
      ForEachTap(run, p * run.step + i,
                 [&](size_t at) HWY_ATTR { PutSome(share, result + at, count); });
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
  HWY_DYNAMIC_DISPATCH(MaxGradient)(run, true, input, gradient, result);
}

void WriteMaxPoolGradient(const PoolRun& run, const float* input, const float* gradient,
                          float* result) {
  HWY_DYNAMIC_DISPATCH(MaxGradient)(run, false, input, gradient, result);
}

void AddAveragePoolGradient(const PoolRun& run, const float* gradient, float* result) {
  HWY_DYNAMIC_DISPATCH(AverageGradient)(run, gradient, result);
}

}  // namespace runnel::internal::simd
#endif
