#include "runnel/simd/convolution/local_response.h"

#include <cmath>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/local_response.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
constexpr hn::ScalableTag<int32_t> kIntTag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;
using IntVector = hn::Vec<hn::ScalableTag<int32_t>>;
constexpr size_t kVectorLanes = hn::MaxLanes(kFloatTag);

// Sums over windows of channels, a vector after another. Vectors run across pixels, so they are
// full at any depth, and each lane leaves out what lies beyond its own pixel.
class WindowSums {
 public:
  HWY_INLINE WindowSums(const LocalResponse& layer, size_t channel)
      : radius_(layer.radius),
        depth_(hn::Set(kIntTag, static_cast<int32_t>(layer.depth))),
        step_(hn::Set(kIntTag, static_cast<int32_t>(kVectorLanes % layer.depth))) {
    int32_t channels[kVectorLanes];
    for (int32_t& lane : channels) {
      lane = static_cast<int32_t>(channel);
      channel = channel + 1 == layer.depth ? 0 : channel + 1;
    }
    channels_ = hn::LoadU(kIntTag, channels);
  }

  HWY_INLINE FloatVector Next(const float* values) {
    return Next(values, hn::LoadU(kFloatTag, values));
  }

  // With `middle` in place of each element's own value. A sum is -0 only if all its terms are.
  HWY_INLINE FloatVector Next(const float* values, FloatVector middle) {
    const IntVector one = hn::Set(kIntTag, 1), after = depth_ - one - channels_;
    FloatVector left = middle, right = hn::Set(kFloatTag, -0.f);
    IntVector passed = hn::Zero(kIntTag);
    for (size_t k = 1; k <= radius_; ++k, passed = passed + one) {
      left = hn::IfThenElse(hn::RebindMask(kFloatTag, channels_ > passed),
                            left + hn::LoadU(kFloatTag, values - k), left);
      right = hn::IfThenElse(hn::RebindMask(kFloatTag, after > passed),
                             right + hn::LoadU(kFloatTag, values + k), right);
    }
    channels_ = channels_ + step_;
    channels_ = hn::IfThenElse(channels_ < depth_, channels_, channels_ - depth_);
    return left + right;
  }

 private:
  size_t radius_;
  IntVector depth_;
  IntVector step_;
  IntVector channels_;
};

HWY_INLINE FloatVector NormOf(const LocalResponse& layer, FloatVector sum) {
  return sum * hn::Set(kFloatTag, layer.alpha) + hn::Set(kFloatTag, layer.bias);
}

// norm ^ -beta. Unless beta is 1, it is NaN for a negative norm.
HWY_INLINE FloatVector InversePower(FloatVector norm, float beta) {
  const FloatVector one = hn::Set(kFloatTag, 1);
  if (beta == 1) return one / norm;
  if (beta != 0.5f && beta != 0.75f) return math::Exp(math::Log(norm) * hn::Set(kFloatTag, -beta));
  const FloatVector root = hn::Sqrt(norm);
  return one / (beta == 0.5f ? root : root * hn::Sqrt(root));
}

// The same from the C library, for norms that are not positive and finite.
HWY_NOINLINE void InversePowers(float* norms, float beta) {
  for (size_t i = 0; i < kVectorLanes; ++i) norms[i] = std::pow(norms[i], -beta);
}

void NormalizeLocally(const LocalResponse layer, size_t channel, size_t count, const float* squares,
                      const float* x, float* y) {
  WindowSums sums(layer, channel);
  for (size_t i = 0; i < count; i += kVectorLanes) {
    const FloatVector factor = InversePower(NormOf(layer, sums.Next(squares + i)), layer.beta);
    StoreSome(factor * LoadSome(kFloatTag, x + i, count - i), kFloatTag, y + i, count - i);
  }
}

void StartLocalGradient(const LocalResponse layer, size_t channel, size_t count,
                        const float* squares, const float* x, const float* y, const float* gradient,
                        float* slopes, float* result) {
  const FloatVector zero = hn::Zero(kFloatTag);
  const FloatVector scale = hn::Set(kFloatTag, -2 * layer.alpha * layer.beta);
  WindowSums sums(layer, channel);
  for (size_t i = 0; i < count; i += kVectorLanes) {
    const FloatVector norm = NormOf(layer, sums.Next(squares + i));
    FloatVector own = InversePower(norm, layer.beta);
    const auto is_usual = hn::And(norm > zero, hn::IsFinite(norm));
    if (HWY_UNLIKELY(!hn::AllTrue(kFloatTag, is_usual))) {
      float powers[kVectorLanes];
      hn::StoreU(norm, kFloatTag, powers);
      InversePowers(powers, layer.beta);
      own = hn::IfThenElse(is_usual, own, hn::LoadU(kFloatTag, powers));
    }
    const FloatVector g = LoadSome(kFloatTag, gradient + i, count - i);
    const FloatVector slope = scale * LoadSome(kFloatTag, y + i, count - i) / norm;
    own = slope * LoadSome(kFloatTag, x + i, count - i) + own;
    // -0 marks a slope that is left out. Adding 0 makes sure that no other is -0.
    StoreSome(hn::IfThenElse(g == zero, hn::Set(kFloatTag, -0.f), g * slope + zero), kFloatTag,
              slopes + i, count - i);
    StoreSome(hn::IfThenZeroElse(g == zero, g * own + zero), kFloatTag, result + i, count - i);
  }
}

void FinishLocalGradient(const LocalResponse layer, size_t channel, size_t count,
                         const float* slopes, const float* x, float* result) {
  const FloatVector minus_zero = hn::Set(kFloatTag, -0.f);
  WindowSums sums(layer, channel);
  for (size_t i = 0; i < count; i += kVectorLanes) {
    const FloatVector slope = sums.Next(slopes + i, minus_zero);
    const auto is_left_out = hn::BitCast(kIntTag, slope) == hn::BitCast(kIntTag, minus_zero);
    const FloatVector share = hn::IfThenZeroElse(hn::RebindMask(kFloatTag, is_left_out),
                                                 slope * LoadSome(kFloatTag, x + i, count - i));
    StoreSome(LoadSome(kFloatTag, result + i, count - i) + share, kFloatTag, result + i, count - i);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(NormalizeLocally);
HWY_EXPORT(StartLocalGradient);
HWY_EXPORT(FinishLocalGradient);

void LocalResponse::Normalize(size_t channel, size_t count, const float* squares, const float* x,
                              float* y) const {
  HWY_DYNAMIC_DISPATCH(NormalizeLocally)(*this, channel, count, squares, x, y);
}

void LocalResponse::StartGradient(size_t channel, size_t count, const float* squares,
                                  const float* x, const float* y, const float* gradient,
                                  float* slopes, float* result) const {
  HWY_DYNAMIC_DISPATCH(StartLocalGradient)
  (*this, channel, count, squares, x, y, gradient, slopes, result);
}

void LocalResponse::FinishGradient(size_t channel, size_t count, const float* slopes,
                                   const float* x, float* result) const {
  HWY_DYNAMIC_DISPATCH(FinishLocalGradient)(*this, channel, count, slopes, x, result);
}

}  // namespace runnel::internal::simd
#endif
