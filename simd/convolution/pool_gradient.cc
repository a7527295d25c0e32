#include "runnel/simd/convolution/pool_gradient.h"

#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/pool_gradient.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/convolution/pool_taps-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using enum PoolGradient;

template <typename D, typename T>
HWY_INLINE void AddSome(hn::Vec<D> x, D d, T* to, size_t count) {
  StoreSome(hn::Add(x, LoadSome(d, to, count)), d, to, count);
}

// Gives `share` to the first tap that holds the window's maximum, by put(offset, share or zero).
template <typename D, typename Taps, typename T, typename Put>
HWY_INLINE void GiveToMaximum(D d, const Taps& taps, size_t count, const T* input, hn::Vec<D> share,
                              Put put) {
  auto best = LoadSome(d, input, count);
  taps.ForEach([&](size_t at)
                   RUNNEL_VECTOR_LAMBDA { best = AtLeast(best, LoadSome(d, input + at, count)); });
  const auto first_wins = hn::IsNaN(best);
  taps.ForEach([&](size_t at) RUNNEL_VECTOR_LAMBDA {
    const auto wins = hn::Or(hn::Eq(LoadSome(d, input + at, count), best), first_wins);
    put(at, hn::IfThenElseZero(wins, share));
    share = hn::IfThenZeroElse(wins, share);
  });
}

template <typename D, typename Taps, typename T>
HWY_INLINE hn::Vec<D> PickAtMaximum(D d, const Taps& taps, size_t count, const T* input,
                                    const T* values) {
  auto best = LoadSome(d, input, count), picked = LoadSome(d, values, count);
  taps.ForEach([&](size_t at) RUNNEL_VECTOR_LAMBDA {
    const auto x = LoadSome(d, input + at, count);
    picked = hn::IfThenElse(hn::Gt(x, best), LoadSome(d, values + at, count), picked);
    best = AtLeast(best, x);
  });
  return picked;
}

template <PoolGradient kKind, typename D, typename Taps, typename T>
HWY_NOINLINE void Run(const PoolRun& run, const T* input, const T* gradient, T* result) {
  const D d;
  const Taps taps(run);
  const auto divisor = hn::Set(d, static_cast<T>(run.divisor));
  const size_t pixels = run.pixels, length = run.length, step = run.step;
  for (size_t p = 0; p < pixels; ++p) {
    ForEachVector(d, length, [&](size_t i, size_t count) RUNNEL_VECTOR_LAMBDA {
      const size_t in = p * step + i, out = p * length + i;
      if constexpr (kKind == kPickMax) {
        StoreSome(PickAtMaximum(d, taps, count, input + in, gradient + in), d, result + out, count);
      } else if constexpr (kKind == kAddAverage) {
        const auto share = hn::Div(LoadSome(d, gradient + out, count), divisor);
        taps.ForEach([&](size_t at)
                         RUNNEL_VECTOR_LAMBDA { AddSome(share, d, result + in + at, count); });
      } else {
        GiveToMaximum(d, taps, count, input + in, LoadSome(d, gradient + out, count),
                      [&](size_t at, hn::Vec<D> share) RUNNEL_VECTOR_LAMBDA {
                        if (kKind == kAddMax) return AddSome(share, d, result + in + at, count);
                        StoreSome(share, d, result + in + at, count);
                      });
      }
    });
  }
}

template <typename D, typename T>
HWY_NOINLINE void AddMaxToLines(const PoolRun& run, IndexRange lines, const T* input,
                                const T* gradient, T* result) {
  const D d;
  const AnyTaps taps(run);
  for (size_t p = 0; p < run.pixels; ++p) {
    ForEachVector(d, run.length, [&](size_t i, size_t count) RUNNEL_VECTOR_LAMBDA {
      const size_t in = p * run.step + i;
      size_t b = 0, c = 0;
      GiveToMaximum(d, taps, count, input + in, LoadSome(d, gradient + p * run.length + i, count),
                    [&](size_t at, hn::Vec<D> share) RUNNEL_VECTOR_LAMBDA {
                      if (b >= lines.begin && b < lines.end) {
                        AddSome(share, d, result + in + at, count);
                      }
                      c = c + 1 == run.taps[2] ? 0 : c + 1;
                      if (c == 0) b = b + 1 == run.taps[1] ? 0 : b + 1;
                    });
    });
  }
}

template <typename D, typename T>
void RunWith(PoolGradient kind, const PoolRun& run, IndexRange lines, const T* input,
             const T* gradient, T* result) {
  switch (kind) {
    case kAddAverage:
      return Run<kAddAverage, D, AnyTaps>(run, input, gradient, result);
    case kAddMax:
      if (lines.size() < run.taps[1]) return AddMaxToLines<D>(run, lines, input, gradient, result);
      if (run.count_taps() == 9) return Run<kAddMax, D, FewTaps<9>>(run, input, gradient, result);
      return Run<kAddMax, D, AnyTaps>(run, input, gradient, result);
    case kWriteMax:
      if (run.count_taps() == 4) return Run<kWriteMax, D, FewTaps<4>>(run, input, gradient, result);
      return Run<kWriteMax, D, AnyTaps>(run, input, gradient, result);
    case kPickMax:
      return Run<kPickMax, D, AnyTaps>(run, input, gradient, result);
  }
}

// With a stride of 1, one tap of all the windows is one flat run. From right to left, each result
// gets its terms in the order of the windows.
template <typename T>
void AddAverageByColumns(PoolRun run, const T* gradient, T* result) {
  const size_t columns = run.taps[2];
  run.taps[2] = 1;
  run.length *= run.pixels;
  run.pixels = 1;
  for (size_t c = columns; c-- > 0;) {
    Run<kAddAverage, hn::ScalableTag<T>, AnyTaps, T>(run, nullptr, gradient,
                                                     result + c * run.strides[2]);
  }
}

template <typename T>
void Gradient(PoolGradient kind, const PoolRun& run, IndexRange lines, const T* input,
              const T* gradient, T* result) {
  const hn::ScalableTag<T> d;
  if (kind == kAddAverage && run.step == run.length && run.length < hn::Lanes(d)) {
    return AddAverageByColumns(run, gradient, result);
  }
  // A load waits for a masked store that it overlaps, which costs about four single lanes.
  const auto loop = run.length < 4 ? RunWith<hn::CappedTag<T, 1>, T> : RunWith<decltype(d), T>;
  loop(kind, run, lines, input, gradient, result);
}

const auto* GradientLoops() {
  static constexpr std::tuple kLoops = {&Gradient<float>, &Gradient<double>};
  return &kLoops;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(GradientLoops);

template <typename T>
void RunPoolGradient(PoolGradient kind, const PoolRun& run, IndexRange lines, const T* input,
                     const T* gradient, T* result) {
  std::get<decltype(&RunPoolGradient<T>)> (*HWY_DYNAMIC_DISPATCH(GradientLoops)())(
      kind, run, lines, input, gradient, result);
}

template void RunPoolGradient(PoolGradient, const PoolRun&, IndexRange, const float*, const float*,
                              float*);
template void RunPoolGradient(PoolGradient, const PoolRun&, IndexRange, const double*,
                              const double*, double*);

}  // namespace runnel::internal::simd
#endif
