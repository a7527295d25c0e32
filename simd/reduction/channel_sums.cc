#include "runnel/simd/reduction/channel_sums.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/channel_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloatTag;
using FloatVector = hn::Vec<hn::ScalableTag<float>>;
constexpr size_t kVectorLanes = hn::MaxLanes(kFloatTag);
constexpr size_t kGroupTerms = 8;

// Adds `terms` vectors of `count` lanes, which lie `stride` apart from `at` on.
HWY_INLINE void AddGroup(const float* a, const float* x, FloatVector mean, size_t at, size_t terms,
                         size_t stride, size_t count, double* sums, double* products) {
  FloatVector sum = hn::Zero(kFloatTag), product = sum;
  for (; terms > 0; --terms, at += stride) {
    const FloatVector deviation = LoadSome(kFloatTag, x + at, count) - mean;
    const FloatVector term = a == nullptr ? deviation : LoadSome(kFloatTag, a + at, count);
    sum = sum + term;
    product = hn::MulAdd(term, deviation, product);
  }
  AddAsDoubles(sum, kFloatTag, sums, count);
  AddAsDoubles(product, kFloatTag, products, count);
}

void SumOneChannel(const ChannelBlock block, const float* a, const float* x, float mean,
                   double& sum, double& product) {
  double sums[kVectorLanes] = {}, products[kVectorLanes] = {};
  const FloatVector means = hn::Set(kFloatTag, mean);
  const size_t vectors = block.length / kVectorLanes, rest = block.length % kVectorLanes;
  for (size_t row = 0; row < block.rows; ++row) {
    for (size_t i = 0; i < vectors; i += kGroupTerms) {
      AddGroup(a, x, means, row * block.stride + i * kVectorLanes,
               std::min(kGroupTerms, vectors - i), kVectorLanes, kVectorLanes, sums, products);
    }
  }
  for (size_t row = 0; rest > 0 && row < block.rows; row += kGroupTerms) {
    AddGroup(a, x, means, row * block.stride + vectors * kVectorLanes,
             std::min(kGroupTerms, block.rows - row), block.stride, rest, sums, products);
  }
  for (size_t i = 0; i < kVectorLanes; ++i) {
    sum += sums[i];
    product += products[i];
  }
}

void SumChannels(const ChannelBlock block, const float* a, const float* x, const float* mean,
                 double* sums, double* products) {
  if (block.is_one_channel) return SumOneChannel(block, a, x, *mean, *sums, *products);
  for (size_t row = 0; row < block.rows; row += kGroupTerms) {
    const size_t terms = std::min(kGroupTerms, block.rows - row);
    ForEachVector(kFloatTag, block.length, [&](size_t i, size_t count) RUNNEL_VECTOR_LAMBDA {
      AddGroup(a, x, LoadSome(kFloatTag, mean + i, count), row * block.stride + i, terms,
               block.stride, count, sums + i, products + i);
    });
  }
}

template <bool kOneChannel>
void FillGradient(const ChannelBlock block, const float* gradient, const float* x,
                  const StandardizationSlopes by, float* result) {
  for (size_t row = 0; row < block.rows; ++row) {
    ForEachVector(kFloatTag, block.length, [&](size_t i, size_t count) RUNNEL_VECTOR_LAMBDA {
      const auto of = [&](const float* values) RUNNEL_VECTOR_LAMBDA {
        return kOneChannel ? hn::Set(kFloatTag, *values) : LoadSome(kFloatTag, values + i, count);
      };
      const size_t at = row * block.stride + i;
      const FloatVector centred = LoadSome(kFloatTag, gradient + at, count) - of(by.shift);
      const FloatVector deviation = LoadSome(kFloatTag, x + at, count) - of(by.mean);
      StoreSome((centred - deviation * of(by.slope)) * of(by.factor), kFloatTag, result + at,
                count);
    });
  }
}

void FillChannelGradient(const ChannelBlock& block, const float* gradient, const float* x,
                         const StandardizationSlopes& by, float* result) {
  (block.is_one_channel ? FillGradient<true> : FillGradient<false>)(block, gradient, x, by, result);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(SumChannels);
HWY_EXPORT(FillChannelGradient);

void AddChannelSums(const ChannelBlock& block, const float* a, const float* x, const float* mean,
                    double* sums, double* products) {
  HWY_DYNAMIC_DISPATCH(SumChannels)(block, a, x, mean, sums, products);
}

void StandardizationGradient(const ChannelBlock& block, const float* gradient, const float* x,
                             const StandardizationSlopes& by, float* result) {
  HWY_DYNAMIC_DISPATCH(FillChannelGradient)(block, gradient, x, by, result);
}

}  // namespace runnel::internal::simd
#endif
