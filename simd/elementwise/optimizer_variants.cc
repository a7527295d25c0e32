#include "runnel/simd/elementwise/optimizer_variants.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/optimizer_variants.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/running_mean-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// `a`, unless `b` is greater.
template <typename V>
HWY_INLINE V Larger(V a, V b) {
  return hn::IfThenElse(a < b, b, a);
}

// Moves `x` toward 0 by `amount`, but not past it.
template <typename D, typename V>
HWY_INLINE V Shrink(D d, V x, V amount) {
  return hn::CopySignToAbs(Larger(hn::Abs(x) - amount, hn::Zero(d)), x);
}

template <typename D, typename V>
HWY_INLINE V AddTo(D d, V x, hn::TFromD<D>* sum) {
  x = x + hn::LoadU(d, sum);
  hn::StoreU(x, d, sum);
  return x;
}

// As Track, in the form that keeps an infinite mean.
template <typename D, typename V, typename T>
HWY_INLINE V Blend(D d, V x, T decay, T* mean) {
  return StoreFlushed(d, hn::LoadU(d, mean) * hn::Set(d, decay) + x * hn::Set(d, 1 - decay), mean);
}

template <typename D, typename V, typename T>
HWY_INLINE V Power(D d, V x, T exponent) {
  if (HWY_LIKELY(exponent == T{0.5})) return hn::Sqrt(x);
  T lanes[hn::MaxLanes(D())];
  hn::StoreU(x, d, lanes);
  for (T& lane : lanes) lane = std::pow(lane, exponent);
  return hn::LoadU(d, lanes);
}

// The new weights of one vector, whose slots start at element `i` of the arrays.
template <typename D, typename T, typename V>
HWY_INLINE V NewWeights(D d, const VariantSettings<T>& s, V w, V g, T* const* arrays, size_t i) {
  const V zero = hn::Zero(d), one = hn::Set(d, 1);
  const V rate = hn::Set(d, s.rate), epsilon = hn::Set(d, s.epsilon);
  const V l1 = hn::Set(d, s.l1), l2 = hn::Set(d, s.l2);
  const V mean_weight = hn::Set(d, 1 - s.momentum), square_weight = hn::Set(d, 1 - s.decay);
  switch (s.rule) {
    case VariantRule::kAdadelta: {
      const V square = Blend(d, g * g, s.decay, arrays[1] + i) + epsilon;
      // One root serves for two, once a negative divisor has every bit set, which is a NaN.
      const V divisor = square | hn::VecFromMask(d, square < zero);
      const V step = hn::Sqrt((hn::LoadU(d, arrays[2] + i) + epsilon) / divisor) * g;
      Blend(d, step * step, s.decay, arrays[2] + i);
      return w - step * rate;
    }
    case VariantRule::kAdaMax: {
      const V mean = Track(d, g, mean_weight, arrays[1] + i);
      const V decayed = hn::LoadU(d, arrays[2] + i) * hn::Set(d, s.decay);
      const V largest = StoreFlushed(d, Larger(decayed, hn::Abs(g)), arrays[2] + i);
      return w - rate * (mean / (largest + epsilon));
    }
    case VariantRule::kAmsgrad: {
      const V mean = Track(d, g, mean_weight, arrays[1] + i);
      const V square = Track(d, g * g, square_weight, arrays[2] + i);
      const V largest = Larger(hn::LoadU(d, arrays[3] + i), square);
      hn::StoreU(largest, d, arrays[3] + i);
      return w - mean * rate / (hn::Sqrt(largest) + epsilon);
    }
    case VariantRule::kSignAgreement: {
      const V mean = Blend(d, g, s.momentum, arrays[1] + i);
      const V turned = mean ^ (g & hn::SignBit(d));
      // Adding a mean of 0 changes nothing, and one of NaN spreads.
      const V unless_agreeing =
          hn::IfThenElse(turned < zero, hn::Set(d, s.opposed), hn::Set(d, s.neutral) + mean);
      return w - rate * hn::IfThenElse(turned > zero, hn::Set(d, s.agreeing), unless_agreeing) * g;
    }
    case VariantRule::kProximal:
      return Shrink(d, w - g * rate, rate * l1) / (one + l2 * rate);
    case VariantRule::kProximalAdagrad: {
      const V own_rate = rate / hn::Sqrt(AddTo(d, g * g, arrays[1] + i));
      return Shrink(d, w - g * own_rate, own_rate * l1) / (one + l2 * own_rate);
    }
    case VariantRule::kDualAveraging: {
      const V sum = AddTo(d, g, arrays[1] + i), squares = AddTo(d, g * g, arrays[2] + i);
      return hn::Neg(rate) * Shrink(d, sum, l1) / (l2 + hn::Sqrt(squares));
    }
    case VariantRule::kFtrl: {
      const V curvature = hn::Set(d, s.curvature);
      const V before = Power(d, hn::LoadU(d, arrays[1] + i), s.power);
      const V after = Power(d, AddTo(d, g * g, arrays[1] + i), s.power);
      const V pull = s.shrinkage == 0 ? g : g + hn::Set(d, s.shrinkage) * w;
      const V linear = AddTo(d, pull * rate - (after - before) * curvature * w, arrays[2] + i);
      const V penalty = hn::IfThenZeroElse(linear == zero, l1 ^ (linear & hn::SignBit(d)));
      const V free = (penalty - linear) / (after * curvature + l2);
      return hn::IfThenElseZero(hn::Abs(linear) > l1, free);
    }
  }
  return w;
}

// Does the whole vectors of [i, end), and returns where it stopped.
template <typename D, typename T>
HWY_INLINE size_t UpdateVectors(D d, const VariantSettings<T> s, const T* gradient, size_t i,
                                size_t end, T* const* arrays) {
  T* const weights = arrays[0];
  for (; i + hn::Lanes(d) <= end; i += hn::Lanes(d)) {
    const auto w = hn::LoadU(d, weights + i), g = hn::LoadU(d, gradient + i);
    hn::StoreU(NewWeights(d, s, w, g, arrays, i), d, weights + i);
  }
  return i;
}

template <typename T>
HWY_INLINE void Update(const VariantSettings<T>& settings, const T* gradient, size_t count,
                       T* const* arrays) {
  const size_t done = UpdateVectors(hn::ScalableTag<T>(), settings, gradient, 0, count, arrays);
  UpdateVectors(hn::CappedTag<T, 1>(), settings, gradient, done, count, arrays);
}

void VaryFloats(const VariantSettings<float>& settings, const float* gradient, size_t count,
                float* const* arrays) {
  Update(settings, gradient, count, arrays);
}

void VaryDoubles(const VariantSettings<double>& settings, const double* gradient, size_t count,
                 double* const* arrays) {
  Update(settings, gradient, count, arrays);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(VaryFloats);
HWY_EXPORT(VaryDoubles);

void ApplyUpdate(const VariantSettings<float>& settings, const float* gradient, size_t count,
                 float* const* arrays) {
  HWY_DYNAMIC_DISPATCH(VaryFloats)(settings, gradient, count, arrays);
}

void ApplyUpdate(const VariantSettings<double>& settings, const double* gradient, size_t count,
                 double* const* arrays) {
  HWY_DYNAMIC_DISPATCH(VaryDoubles)(settings, gradient, count, arrays);
}

}  // namespace runnel::internal::simd
#endif
