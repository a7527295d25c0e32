#include "runnel/simd/convolution/pool.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/pool.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// How much of a run is taken at a time.
struct FourVectors {
  HWY_INLINE Bundle<Floats> Fill(Floats x) const { return {x, x, x, x}; }
  HWY_INLINE Bundle<Floats> Load(const float* from) const { return LoadBundle(from); }
  HWY_INLINE void Store(Bundle<Floats> x, float* to) const { StoreBundle(x, to); }
};
struct OneVector {
  HWY_INLINE Floats Fill(Floats x) const { return x; }
  HWY_INLINE Floats Load(const float* from) const { return LoadFloats(from); }
  HWY_INLINE void Store(Floats x, float* to) const { StoreFloats(x, to); }
};
struct FirstLanes {
  HWY_INLINE Floats Fill(Floats x) const { return x; }
  HWY_INLINE Floats Load(const float* from) const { return LoadFirst(from, count, Splat(0)); }
  HWY_INLINE void Store(Floats x, float* to) const { StoreFirst(x, to, count); }
  size_t count;
};

// `constant` is a maximum's floor, or an average's divisor.
template <bool kMax, typename Part>
HWY_INLINE void FoldTaps(const PoolRun& run, Part part, Floats constant, const float* input,
                         float* output) {
  auto result = part.Fill(kMax ? constant : Splat(0));
  for (size_t a = 0; a < run.taps[0]; ++a) {
    for (size_t b = 0; b < run.taps[1]; ++b) {
      const float* line = input + a * run.strides[0] + b * run.strides[1];
      for (size_t c = 0; c < run.taps[2]; ++c) {
        const auto x = part.Load(line + c * run.strides[2]);
        result = kMax ? AtLeast(result, x) : result + x;
      }
    }
  }
  part.Store(kMax ? result : result / constant, output);
}

template <bool kMax>
HWY_INLINE void Pool(const PoolRun run, const float* input, float* output) {
  const Floats constant =
      Splat(kMax ? static_cast<float>(run.floor) : static_cast<float>(run.divisor));
  for (size_t p = 0; p < run.pixels; ++p, output += run.length) {
    const float* pixel = input + p * run.step;
    if (run.length < kLanes) {
      FoldTaps<kMax>(run, FirstLanes{run.length}, constant, pixel, output);
      continue;
    }
    size_t i = 0;
    for (; i + 4 * kLanes <= run.length; i += 4 * kLanes) {
      FoldTaps<kMax>(run, FourVectors(), constant, pixel + i, output + i);
    }
    for (; i < run.length; i += kLanes) {
      const size_t at = std::min(i, run.length - kLanes);  // The last overlaps the one before.
      FoldTaps<kMax>(run, OneVector(), constant, pixel + at, output + at);
    }
  }
}

void PoolMaxima(const PoolRun& run, const float* input, float* output) {
  Pool<true>(run, input, output);
}

void PoolAverages(const PoolRun& run, const float* input, float* output) {
  Pool<false>(run, input, output);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PoolMaxima);
HWY_EXPORT(PoolAverages);

void MaxPool(const PoolRun& run, const float* input, float* output) {
  HWY_DYNAMIC_DISPATCH(PoolMaxima)(run, input, output);
}

void AveragePool(const PoolRun& run, const float* input, float* output) {
  HWY_DYNAMIC_DISPATCH(PoolAverages)(run, input, output);
}

}  // namespace runnel::internal::simd
#endif
