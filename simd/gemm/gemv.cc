#include "runnel/simd/gemm/gemv.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/gemv.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Four streams keep memory busy, and four sums cover the latency of a multiply-add.
constexpr size_t kStreams = 4;

template <size_t kRows, typename D>
HWY_INLINE size_t AddRows(D d, const float* x, const float* b, size_t stride, size_t j, size_t end,
                          float* HWY_RESTRICT y) {
  for (; j + hn::Lanes(d) <= end; j += hn::Lanes(d)) {
    auto sum = hn::LoadU(d, y + j);
    RUNNEL_UNROLLED for (size_t i = 0; i < kRows; ++i) {
      sum = hn::MulAdd(hn::Set(d, x[i]), hn::LoadU(d, b + i * stride + j), sum);
    }
    hn::StoreU(sum, d, y + j);
  }
  return j;
}

template <size_t kRows>
void AddRows(const float* x, const float* b, size_t stride, IndexRange columns, float* y) {
  const size_t rest =
      AddRows<kRows>(hn::ScalableTag<float>(), x, b, stride, columns.begin, columns.end, y);
  AddRows<kRows>(hn::CappedTag<float, 1>(), x, b, stride, rest, columns.end, y);
}

float Dot(const float* x, const float* b, size_t depth) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> sums[kStreams] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  size_t i = 0;
  while (i + kStreams * lanes <= depth) {
    RUNNEL_UNROLLED for (auto& sum : sums) {
      sum = hn::MulAdd(hn::LoadU(d, x + i), hn::LoadU(d, b + i), sum);
      i += lanes;
    }
  }
  auto sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for (; i + lanes <= depth; i += lanes) {
    sum = hn::MulAdd(hn::LoadU(d, x + i), hn::LoadU(d, b + i), sum);
  }
  float total = hn::GetLane(hn::SumOfLanes(d, sum));
  for (; i < depth; ++i) total += x[i] * b[i];
  return total;
}

}  // namespace

void VectorTimesMatrix(const float* x, const MatrixView& b, size_t depth, IndexRange columns,
                       float* y) {
  if (b.transposed) {
    for (size_t j = columns.begin; j < columns.end; ++j) {
      y[j] = Dot(x, b.data + j * b.stride, depth);
    }
    return;
  }
  std::fill(y + columns.begin, y + columns.end, 0.f);
  size_t i = 0;
  for (; i + kStreams <= depth; i += kStreams) {
    AddRows<kStreams>(x + i, b.data + i * b.stride, b.stride, columns, y);
  }
  for (; i < depth; ++i) AddRows<1>(x + i, b.data + i * b.stride, b.stride, columns, y);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(VectorTimesMatrix);

void MultiplyVector(const float* x, const MatrixView& b, size_t depth, IndexRange columns,
                    float* y) {
  HWY_DYNAMIC_DISPATCH(VectorTimesMatrix)(x, b, depth, columns, y);
}

}  // namespace runnel::internal::simd
#endif
