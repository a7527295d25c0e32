#include "runnel/simd/reduction/reduce.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/reduce.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// Terms are combined pairwise in groups of this many before they join a total. That spreads the
// cost of widening, and eight streams are as many as the prefetchers follow well.
constexpr size_t kGroup = 8;

constexpr hn::ScalableTag<double> kDoubles;
using Doubles = hn::Vec<hn::ScalableTag<double>>;

// Each fold takes floats or vectors of them, and Add joins either to the totals at `total`.
template <bool kSquares>
struct Sum {
  using Total = double;
  static constexpr float kIdentity = 0;

  template <typename V>
  static HWY_INLINE V Term(V x) {
    return kSquares ? x * x : x;
  }
  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return a + b;
  }
  static HWY_INLINE void Add(float x, double* total) { *total += x; }
  static HWY_INLINE void Add(Floats x, double* total) {
#if HWY_TARGET == HWY_SCALAR
    *total += hn::GetLane(x);
#else
    const hn::Half<hn::ScalableTag<float>> half;
    const Doubles lower = hn::PromoteTo(kDoubles, hn::LowerHalf(half, x));
    const Doubles upper = hn::PromoteTo(kDoubles, hn::UpperHalf(half, x));
    hn::StoreU(hn::LoadU(kDoubles, total) + lower, kDoubles, total);
    hn::StoreU(hn::LoadU(kDoubles, total + kLanes / 2) + upper, kDoubles, total + kLanes / 2);
#endif
  }
  // The fold of kLanes totals.
  static HWY_INLINE double Merge(const double* totals) {
    Doubles sum = hn::LoadU(kDoubles, totals);
    if constexpr (kLanes > 1) sum += hn::LoadU(kDoubles, totals + kLanes / 2);
    return hn::GetLane(hn::SumOfLanes(kDoubles, sum));
  }
};

// The largest or the smallest lane, of which none is NaN.
template <Fold kFold>
HWY_INLINE float ExtremeLane(Floats x) {
  // Highway's portable code starts from the most extreme finite value, and so overlooks this one.
  constexpr float kFarthest = kFold == Fold::kMax ? -kInfinity : kInfinity;
  if (HWY_TARGET == HWY_EMU128 && hn::AllTrue(kFloats, hn::Eq(x, Splat(kFarthest))))
    return kFarthest;
  return hn::GetLane(kFold == Fold::kMax ? hn::MaxOfLanes(kFloats, x) : hn::MinOfLanes(kFloats, x));
}

template <Fold kFold>
struct InFloat {
  using Total = float;
  static constexpr float kIdentity = kFold == Fold::kProduct ? 1
                                     : kFold == Fold::kMax   ? -kInfinity
                                                             : kInfinity;

  template <typename V>
  static HWY_INLINE V Term(V x) {
    return x;
  }
  static HWY_INLINE float Combine(float a, float b) {
    if constexpr (kFold == Fold::kProduct) return a * b;
    const float extreme = kFold == Fold::kMax ? std::max(a, b) : std::min(a, b);
    return std::isnan(b) ? b : extreme;
  }
  static HWY_INLINE Floats Combine(Floats a, Floats b) {
    if constexpr (kFold == Fold::kProduct) return a * b;
    return kFold == Fold::kMax ? Maximum(a, b) : Minimum(a, b);
  }
  static HWY_INLINE void Add(float x, float* total) { *total = Combine(*total, x); }
  static HWY_INLINE void Add(Floats x, float* total) {
    StoreFloats(Combine(LoadFloats(total), x), total);
  }
  static HWY_INLINE float Merge(const float* totals) {
    const Floats x = LoadFloats(totals);
    if (kFold != Fold::kProduct && hn::AllFalse(kFloats, hn::IsNaN(x))) {
      return ExtremeLane<kFold>(x);
    }
    float result = kIdentity;
    for (size_t i = 0; i < kLanes; ++i) result = Combine(result, totals[i]);
    return result;
  }
};

// The pairwise fold of kCount floats or vectors that lie `stride` floats apart.
template <typename F, typename V, size_t kCount>
HWY_INLINE V Tree(const float* first, size_t stride) {
  if constexpr (kCount > 1) {
    return F::Combine(Tree<F, V, kCount / 2>(first, stride),
                      Tree<F, V, kCount / 2>(first + kCount / 2 * stride, stride));
  } else if constexpr (std::is_same_v<V, float>) {
    return F::Term(*first);
  } else {
    return F::Term(LoadFloats(first));
  }
}

template <typename F>
void FoldRuns(const void* input, void* output, size_t rows, size_t length) {
  const auto* run = static_cast<const float*>(input);
  auto* results = static_cast<typename F::Total*>(output);
  if (length < kGroup) {
    for (size_t r = 0; r < rows; ++r, run += length) {
      float result = F::kIdentity;
      for (size_t i = 0; i < length; ++i) result = F::Combine(result, F::Term(run[i]));
      results[r] = result;
    }
    return;
  }
  const size_t grouped = length - length % (kGroup * kLanes);
  const size_t whole = length - length % kLanes;
  for (size_t r = 0; r < rows; ++r, run += length) {
    constexpr hn::ScalableTag<typename F::Total> d;
    HWY_ALIGN typename F::Total totals[kLanes];
    for (size_t i = 0; i < kLanes; i += hn::MaxLanes(d)) {
      hn::Store(hn::Set(d, F::kIdentity), d, totals + i);
    }
    size_t i = 0;
    for (; i < grouped; i += kGroup * kLanes) {
      F::Add(Tree<F, Floats, kGroup>(run + i, kLanes), totals);
    }
    Floats rest = Splat(F::kIdentity);
    if (whole < length) rest = F::Term(LoadFirst(run + whole, length - whole, rest));
    for (; i < whole; i += kLanes) rest = F::Combine(rest, F::Term(LoadFloats(run + i)));
    F::Add(rest, totals);
    results[r] = F::Merge(totals);
  }
}

template <typename F, size_t kRows>
HWY_INLINE void AddRows(const float* first, typename F::Total* totals, size_t width,
                        size_t stride) {
  size_t c = 0;
  for (; c + kLanes <= width; c += kLanes) {
    F::Add(Tree<F, Floats, kRows>(first + c, stride), totals + c);
  }
  for (; c < width; ++c) F::Add(Tree<F, float, kRows>(first + c, stride), totals + c);
}

template <typename F>
void FoldColumns(const void* input, void* output, size_t rows, size_t width, size_t stride) {
  const auto* first = static_cast<const float*>(input);
  auto* totals = static_cast<typename F::Total*>(output);
  std::fill_n(totals, width, typename F::Total{F::kIdentity});
  size_t r = 0;
  for (; r + kGroup <= rows; r += kGroup) {
    AddRows<F, kGroup>(first + r * stride, totals, width, stride);
  }
  for (; r < rows; ++r) AddRows<F, 1>(first + r * stride, totals, width, stride);
}

template <typename F>
constexpr FoldLoops kLoops = {&FoldRuns<F>, &FoldColumns<F>};

void PickLoops(Fold fold, FoldLoops* loops) {
  static constexpr FoldLoops kByFold[] = {kLoops<Sum<false>>, kLoops<Sum<true>>,
                                          kLoops<InFloat<Fold::kProduct>>,
                                          kLoops<InFloat<Fold::kMax>>, kLoops<InFloat<Fold::kMin>>};
  *loops = kByFold[static_cast<int>(fold)];
}

// The first position of the largest of sign * input.
size_t FindLargest(const float* input, size_t count, float sign) {
  const Floats signs = Splat(sign);
  const Floats lowest = Splat(-kInfinity);
  Bundle<Floats> best = {lowest, lowest, lowest, lowest};
  size_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    best = AtLeast(best, LoadBundle(input + i) * signs);
  }
  for (; i < count; i += kLanes) {
    const Floats x = LoadFirst(input + i, std::min(kLanes, count - i), lowest * signs);
    best.v0 = AtLeast(best.v0, x * signs);
  }
  const float largest =
      ExtremeLane<Fold::kMax>(hn::Max(hn::Max(best.v0, best.v1), hn::Max(best.v2, best.v3)));
  if (largest == -kInfinity) return 0;

  const Floats wanted = Splat(largest * sign);
  for (i = 0; i + kLanes < count; i += kLanes) {
    const auto found = hn::Eq(LoadFloats(input + i), wanted);
    if (!hn::AllFalse(kFloats, found)) return i + hn::FindFirstTrue(kFloats, found);
  }
  return i + hn::FindFirstTrue(kFloats, hn::Eq(LoadFirst(input + i, count - i, wanted), wanted));
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickLoops);
HWY_EXPORT(FindLargest);

FoldLoops FloatFoldLoops(Fold fold) {
  FoldLoops loops;
  HWY_DYNAMIC_DISPATCH(PickLoops)(fold, &loops);
  return loops;
}

size_t ArgMax(const float* input, size_t count) {
  return HWY_DYNAMIC_DISPATCH(FindLargest)(input, count, 1);
}

size_t ArgMin(const float* input, size_t count) {
  return HWY_DYNAMIC_DISPATCH(FindLargest)(input, count, -1);
}

}  // namespace runnel::internal::simd
#endif
