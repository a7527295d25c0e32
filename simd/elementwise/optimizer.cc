#include "runnel/simd/elementwise/optimizer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/optimizer.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/running_mean-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename D, typename V>
HWY_INLINE V Accumulate(D d, V x, V decay, hn::TFromD<D>* sum) {
  return StoreFlushed(d, hn::LoadU(d, sum) * decay + x, sum);
}

// Does the whole vectors of [i, end), and returns where it stopped. Beside a vector's memory
// traffic the branch on the rule, which is always predicted, costs nothing.
template <typename D, typename T>
HWY_INLINE size_t UpdateVectors(D d, const UpdateSettings<T> s, const T* gradient, size_t i,
                                size_t end, T* const* arrays) {
  const auto rate = hn::Set(d, s.rate), epsilon = hn::Set(d, s.epsilon);
  const auto momentum = hn::Set(d, s.momentum), mean_weight = hn::Set(d, 1 - s.momentum);
  const auto square_weight = hn::Set(d, 1 - s.decay);
  T* const weights = arrays[0];
  for (; i + hn::Lanes(d) <= end; i += hn::Lanes(d)) {
    const auto g = hn::LoadU(d, gradient + i);
    auto step = g;
    switch (s.rule) {
      case UpdateRule::kGradientDescent:
        step = g * rate;
        break;
      case UpdateRule::kMomentum: {
        const auto sum = Accumulate(d, g, momentum, arrays[1] + i);
        step = s.nesterov ? g * rate + sum * momentum * rate : sum * rate;
        break;
      }
      case UpdateRule::kKerasMomentum: {
        const auto sum = Accumulate(d, hn::Neg(g * rate), momentum, arrays[1] + i);
        step = s.nesterov ? g * rate - sum * momentum : hn::Neg(sum);
        break;
      }
      case UpdateRule::kAdagrad: {
        auto sum = hn::LoadU(d, arrays[1] + i);
        if (s.accumulates) hn::StoreU(sum = sum + g * g, d, arrays[1] + i);
        step = g * rate / (hn::Sqrt(sum) + epsilon);
        break;
      }
      case UpdateRule::kRmsProp: {
        const auto square = Track(d, g * g, square_weight, arrays[1] + i);
        step = Accumulate(d, g * rate / hn::Sqrt(square + epsilon), momentum, arrays[2] + i);
        break;
      }
      case UpdateRule::kCenteredRmsProp: {
        const auto mean = Track(d, g, square_weight, arrays[1] + i);
        const auto variance = Track(d, g * g, square_weight, arrays[2] + i) - mean * mean;
        step = Accumulate(d, g * rate / hn::Sqrt(variance + epsilon), momentum, arrays[3] + i);
        break;
      }
      case UpdateRule::kAdam: {
        auto mean = Track(d, g, mean_weight, arrays[1] + i);
        const auto square = Track(d, g * g, square_weight, arrays[2] + i);
        if (s.nesterov) mean = g * mean_weight + mean * momentum;
        step = mean * rate / (hn::Sqrt(square) + epsilon);
        break;
      }
    }
    hn::StoreU(hn::LoadU(d, weights + i) - step, d, weights + i);
  }
  return i;
}

template <typename T>
HWY_INLINE void Update(const UpdateSettings<T>& settings, const T* gradient, size_t count,
                       T* const* arrays) {
  const size_t done = UpdateVectors(hn::ScalableTag<T>(), settings, gradient, 0, count, arrays);
  UpdateVectors(hn::CappedTag<T, 1>(), settings, gradient, done, count, arrays);
}

void UpdateFloats(const UpdateSettings<float>& settings, const float* gradient, size_t count,
                  float* const* arrays) {
  Update(settings, gradient, count, arrays);
}

void UpdateDoubles(const UpdateSettings<double>& settings, const double* gradient, size_t count,
                   double* const* arrays) {
  Update(settings, gradient, count, arrays);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(UpdateFloats);
HWY_EXPORT(UpdateDoubles);

void ApplyUpdate(const UpdateSettings<float>& settings, const float* gradient, size_t count,
                 float* const* arrays) {
  HWY_DYNAMIC_DISPATCH(UpdateFloats)(settings, gradient, count, arrays);
}

void ApplyUpdate(const UpdateSettings<double>& settings, const double* gradient, size_t count,
                 double* const* arrays) {
  HWY_DYNAMIC_DISPATCH(UpdateDoubles)(settings, gradient, count, arrays);
}

}  // namespace runnel::internal::simd
#endif
