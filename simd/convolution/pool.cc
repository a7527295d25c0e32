#include "runnel/simd/convolution/pool.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/pool.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/convolution/pool_taps-inl.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
struct Maximum {
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  HWY_INLINE explicit Maximum(const PoolRun& run)
      : start(hn::Set(hn::ScalableTag<T>(), std::is_integral_v<T> ? std::numeric_limits<T>::lowest()
                                                                  : static_cast<T>(run.floor))) {}
  HWY_INLINE Vector Step(Vector result, Vector x) const { return AtLeast(result, x); }
  HWY_INLINE Vector Finish(Vector result) const { return result; }

  Vector start;
};

template <typename T>
struct Average {
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  HWY_INLINE explicit Average(const PoolRun& run)
      : start(hn::Zero(hn::ScalableTag<T>())),
        divisor(hn::Set(hn::ScalableTag<T>(), static_cast<T>(run.divisor))) {}
  HWY_INLINE Vector Step(Vector result, Vector x) const { return hn::Add(result, x); }
  HWY_INLINE Vector Finish(Vector result) const { return hn::Div(result, divisor); }

  Vector start;
  Vector divisor;
};

// Folds kVectors vectors, or `count` lanes of each, that lie the given steps apart.
template <size_t kVectors, typename Fold, typename Taps, typename T>
HWY_INLINE void FoldVectors(const Fold& fold, const Taps& taps, size_t count, const T* input,
                            T* output, size_t input_step = 0, size_t output_step = 0) {
  const hn::ScalableTag<T> d;
  typename Fold::Vector results[kVectors];
  RUNNEL_UNROLLED for (auto& result : results) result = fold.start;
  taps.ForEach([&](size_t at) RUNNEL_VECTOR_LAMBDA {
    RUNNEL_UNROLLED for (size_t i = 0; i < kVectors; ++i) {
      results[i] = fold.Step(results[i], LoadSome(d, input + at + i * input_step, count));
    }
  });
  RUNNEL_UNROLLED for (size_t i = 0; i < kVectors; ++i) {
    StoreSome(fold.Finish(results[i]), d, output + i * output_step, count);
  }
}

// For a run of a vector or more.
template <size_t kVectors, typename Fold, typename Taps, typename T>
HWY_NOINLINE void FoldRun(const PoolRun& run, size_t pixels, size_t length, const T* input,
                          T* output) {
  constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  const Fold fold(run);
  const Taps taps(run);
  const size_t step = run.step;
  size_t p = 0;
  // Where a pixel has too few vectors, they are taken from several pixels.
  for (; kVectors > 1 && length < kVectors * kLanes && p + kVectors <= pixels; p += kVectors) {
    for (size_t i = 0; i < length; i += kLanes) {
      const size_t at = std::min(i, length - kLanes);
      FoldVectors<kVectors>(fold, taps, kLanes, input + p * step + at, output + at, step, length);
    }
    output += kVectors * length;
  }
  for (; p < pixels; ++p, output += length) {
    const T* pixel = input + p * step;
    size_t i = 0;
    for (; i + kVectors * kLanes <= length; i += kVectors * kLanes) {
      FoldVectors<kVectors>(fold, taps, kLanes, pixel + i, output + i, kLanes, kLanes);
    }
    for (; i < length; i += kLanes) {
      const size_t at = std::min(i, length - kLanes);  // The last overlaps the one before.
      FoldVectors<1>(fold, taps, kLanes, pixel + at, output + at);
    }
  }
}

template <template <typename> typename Fold, typename T>
void Pool(const PoolRun& run, const T* input, T* output) {
  constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  const bool is_flat = run.step == run.length;
  const size_t pixels = is_flat ? 1 : run.pixels, length = run.length * (is_flat ? run.pixels : 1);
  if (length < kLanes) {
    const Fold<T> fold(run);
    const AnyTaps taps(run);
    for (size_t p = 0; length > 0 && p < pixels; ++p) {
      FoldVectors<1>(fold, taps, length, input + p * run.step, output + p * length);
    }
    return;
  }
  if constexpr (std::is_floating_point_v<T> && kLanes > 1) {
    // Windows of 2 x 2 and 3 x 3, and their rows and columns.
    switch (run.count_taps()) {
      case 2:
        return FoldRun<1, Fold<T>, FewTaps<2>>(run, pixels, length, input, output);
      case 3:
        return FoldRun<1, Fold<T>, FewTaps<3>>(run, pixels, length, input, output);
      case 4:
        return FoldRun<1, Fold<T>, FewTaps<4>>(run, pixels, length, input, output);
      case 9:
        return FoldRun<1, Fold<T>, FewTaps<9>>(run, pixels, length, input, output);
    }
  }
  // Four chains hide the latency of an addition, and share the work of the loops over the taps.
  FoldRun<4, Fold<T>, AnyTaps>(run, pixels, length, input, output);
}

const auto* MaxLoops() {
  static constexpr std::tuple kLoops = {&Pool<Maximum, float>,   &Pool<Maximum, double>,
                                        &Pool<Maximum, int8_t>,  &Pool<Maximum, uint8_t>,
                                        &Pool<Maximum, int16_t>, &Pool<Maximum, uint16_t>,
                                        &Pool<Maximum, int32_t>, &Pool<Maximum, int64_t>};
  return &kLoops;
}

const auto* AverageLoops() {
  static constexpr std::tuple kLoops = {&Pool<Average, float>, &Pool<Average, double>};
  return &kLoops;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(MaxLoops);
HWY_EXPORT(AverageLoops);

template <typename T>
using PoolLoop = void (*)(const PoolRun&, const T*, T*);

template <typename T>
void MaxPool(const PoolRun& run, const T* input, T* output) {
  std::get<PoolLoop<T>> (*HWY_DYNAMIC_DISPATCH(MaxLoops)())(run, input, output);
}

template <typename T>
void AveragePool(const PoolRun& run, const T* input, T* output) {
  std::get<PoolLoop<T>> (*HWY_DYNAMIC_DISPATCH(AverageLoops)())(run, input, output);
}

template void MaxPool(const PoolRun&, const float*, float*);
template void MaxPool(const PoolRun&, const double*, double*);
template void MaxPool(const PoolRun&, const int8_t*, int8_t*);
template void MaxPool(const PoolRun&, const uint8_t*, uint8_t*);
template void MaxPool(const PoolRun&, const int16_t*, int16_t*);
template void MaxPool(const PoolRun&, const uint16_t*, uint16_t*);
template void MaxPool(const PoolRun&, const int32_t*, int32_t*);
template void MaxPool(const PoolRun&, const int64_t*, int64_t*);
template void AveragePool(const PoolRun&, const float*, float*);
template void AveragePool(const PoolRun&, const double*, double*);

}  // namespace runnel::internal::simd
#endif
