// The most that one core can multiply and add: independent sums that never leave the registers.

#include "bench/flop_rate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/fma_peak.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Reads and writes 14 vectors of `values`, and returns the multiply-adds that it did.
size_t Spin(float* values) {
  constexpr size_t kSums = 12;
  constexpr size_t kSteps = 10000;
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  const auto a = hn::Load(d, values + kSums * lanes);
  const auto b = hn::Load(d, values + (kSums + 1) * lanes);
  hn::Vec<decltype(d)> sums[kSums];
  RUNNEL_UNROLLED for (size_t i = 0; i < kSums; ++i) sums[i] = hn::Load(d, values + i * lanes);
  for (size_t step = 0; step < kSteps; ++step) {
    RUNNEL_UNROLLED for (auto& sum : sums) Accumulate(a, b, sum);
  }
  RUNNEL_UNROLLED for (size_t i = 0; i < kSums; ++i) hn::Store(sums[i], d, values + i * lanes);
  return kSteps * kSums * lanes;
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(Spin);

void FmaPeak(benchmark::State& state) {
  AlignedArray values = RandomArray(Element::kFloat, 1024);
  size_t multiply_adds = 0;
  for (auto _ : state) multiply_adds = HWY_DYNAMIC_DISPATCH(Spin)(values.data<float>());
  ReportFlopRate(state, multiply_adds);
}
BENCHMARK(FmaPeak);

}  // namespace runnel::internal::simd
#endif
