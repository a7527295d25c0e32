#include "runnel/simd/random/class_weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/random/class_weights.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/reduction/row_layout-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The next logits, of which `count` are left. Minus infinity stands for those that are not finite,
// and fills the vector up.
template <typename D, typename T>
HWY_INLINE hn::Vec<D> ReadLogits(D d, const T* logits, size_t count) {
  const auto infinity = hn::Set(d, INFINITY);
  auto x = infinity;
  if (HWY_LIKELY(count >= hn::Lanes(d))) {
    x = hn::LoadU(d, logits);
  } else if constexpr (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) {
    const auto first = hn::FirstN(d, count);
    x = hn::IfThenElse(first, hn::MaskedLoad(first, d, logits), infinity);
  } else {
    T lanes[hn::MaxLanes(D())];
    for (size_t i = 0; i < hn::Lanes(d); ++i) lanes[i] = i < count ? logits[i] : INFINITY;
    x = hn::LoadU(d, lanes);
  }
  return hn::IfThenElse(x < infinity, x, hn::Neg(infinity));
}

template <typename T>
HWY_INLINE double Largest(const T* logits, size_t count) {
  const hn::ScalableTag<T> d;
  auto largest = hn::Set(d, -INFINITY);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    largest = hn::Max(largest, ReadLogits(d, logits + i, count - i));
  }
  return rows::MaxInHalves(d, largest);
}

// e^x for x <= 0, to 13 digits or more, and 0 where that is not a normal number. A draw has 16
// digits, so it seldom sees the difference, and this takes a third of the time of a full
// exponential.
template <typename D, typename V>
HWY_INLINE V Weight(D d, V x) {
  // Adding this rounds to an integer n, and leaves the exponent of 2^n in the low bits.
  const V rounder = hn::Set(d, 0x1.8p52 + 1023);
  const V rounded = hn::MulAdd(x, hn::Set(d, std::numbers::log2e), rounder);
  const V r = hn::NegMulAdd(rounded - rounder, hn::Set(d, std::numbers::ln2), x), square = r * r;
  // Taylor's series up to the eleventh power, as two chains that do not wait for each other.
  double factorial = 39916800;
  V odd = hn::Set(d, 1 / factorial), even = hn::Set(d, 11 / factorial);
#pragma GCC unroll 5
  for (int power = 9; power > 0; power -= 2) {
    factorial /= (power + 1) * (power + 2);
    odd = hn::MulAdd(odd, square, hn::Set(d, 1 / factorial));
    even = hn::MulAdd(even, square, hn::Set(d, power / factorial));
  }
  const V scale =
      hn::BitCast(d, hn::ShiftLeft<52>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
  return hn::IfThenElseZero(x > hn::Set(d, -708), hn::MulAdd(odd, r, even) * scale);
}

template <typename T>
HWY_INLINE void Weigh(const T* logits, size_t count, double largest, double* weights,
                      double* sums) {
  const hn::ScalableTag<double> d;
  const auto shift = hn::Set(d, std::isfinite(largest) ? largest : 0);
  for (size_t group = 0; group < count; group += kClassGroup) {
    auto sum = hn::Zero(d);
    for (size_t i = group; i < std::min(count, group + kClassGroup); i += hn::Lanes(d)) {
      const auto read = ReadLogits(hn::Rebind<T, decltype(d)>(), logits + i, count - i);
      hn::Vec<decltype(d)> x;
      if constexpr (std::is_same_v<T, float>) {
        x = hn::PromoteTo(d, read);
      } else {
        x = read;
      }
      const auto weight = Weight(d, x - shift);
      hn::StoreU(weight, d, weights + i);
      sum += weight;
    }
    *sums++ = hn::GetLane(hn::SumOfLanes(d, sum));
  }
}

double LargestFloat(const float* logits, size_t count) { return Largest(logits, count); }
double LargestDouble(const double* logits, size_t count) { return Largest(logits, count); }
void WeighFloats(const float* logits, size_t count, double largest, double* weights, double* sums) {
  Weigh(logits, count, largest, weights, sums);
}
void WeighDoubles(const double* logits, size_t count, double largest, double* weights,
                  double* sums) {
  Weigh(logits, count, largest, weights, sums);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(LargestFloat);
HWY_EXPORT(LargestDouble);
HWY_EXPORT(WeighFloats);
HWY_EXPORT(WeighDoubles);

double LargestFinite(const float* logits, size_t count) {
  return HWY_DYNAMIC_DISPATCH(LargestFloat)(logits, count);
}
double LargestFinite(const double* logits, size_t count) {
  return HWY_DYNAMIC_DISPATCH(LargestDouble)(logits, count);
}
void ClassWeights(const float* logits, size_t count, double largest, double* weights,
                  double* sums) {
  HWY_DYNAMIC_DISPATCH(WeighFloats)(logits, count, largest, weights, sums);
}
void ClassWeights(const double* logits, size_t count, double largest, double* weights,
                  double* sums) {
  HWY_DYNAMIC_DISPATCH(WeighDoubles)(logits, count, largest, weights, sums);
}

}  // namespace runnel::internal::simd
#endif
