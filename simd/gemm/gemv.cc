#include "runnel/simd/gemm/gemv.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/gemv.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// Four streams keep memory busy.
constexpr size_t kStreams = 4;
// The L3 cache delivers a sixth more when it is asked this far ahead.
constexpr size_t kBytesAhead = 1024;
constexpr size_t kCacheLine = 64;

template <size_t kRows, typename T>
HWY_INLINE void AddRows(const T* x, const T* b, size_t stride, size_t count, T* HWY_RESTRICT y) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> factors[kRows];
  RUNNEL_UNROLLED for (size_t i = 0; i < kRows; ++i) factors[i] = hn::Set(d, x[i]);
  const size_t distance = std::min(count, kBytesAhead / 2 / sizeof(T)), turn = count - distance;
  size_t j = 0;
  for (; j + hn::Lanes(d) <= count; j += hn::Lanes(d)) {
    auto sum = hn::LoadU(d, y + j);
    // Near its end, a stream looks on to the row that it takes next.
    const size_t ahead =
        j < turn ? distance * sizeof(T) : (distance + kRows * stride - count) * sizeof(T);
    RUNNEL_UNROLLED for (size_t i = 0; i < kRows; ++i) {
      if (sizeof(sum) == kCacheLine || j * sizeof(T) % kCacheLine == 0)
        PrefetchAhead(b + i * stride + j, ahead);
      Accumulate(factors[i], hn::LoadU(d, b + i * stride + j), sum);
    }
    hn::StoreU(sum, d, y + j);
  }
  if (j == count) return;
  const FirstLanes<T> rest(count - j);
  auto sum = rest.Read(y + j);
  RUNNEL_UNROLLED for (size_t i = 0; i < kRows; ++i) {
    Accumulate(factors[i], rest.Read(b + i * stride + j), sum);
  }
  rest.Write(sum, y + j);
}

template <typename T>
void SumRows(const T* x, const T* b, size_t stride, size_t depth, size_t count, T* y) {
  std::fill_n(y, count, T{0});
  size_t i = 0;
  for (; i + kStreams <= depth; i += kStreams) {
    AddRows<kStreams>(x + i, b + i * stride, stride, count, y);
  }
  for (; i < depth; ++i) AddRows<1>(x + i, b + i * stride, stride, count, y);
}

// The dot products of `x` with kRows rows, which share its loads. Each will be followed by the
// one `next_row` further on, which may wrap round to go backwards.
template <size_t kRows, typename T>
HWY_INLINE void Dots(const T* x, const T* b, size_t stride, size_t depth, size_t next_row, T* y) {
  const hn::ScalableTag<T> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> sums[2][kRows];
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) sums[0][r] = sums[1][r] = hn::Zero(d);
  const size_t distance = std::min(depth, kBytesAhead / sizeof(T)), turn = depth - distance;
  size_t i = 0;
  for (; i + 2 * kLanes <= depth; i += 2 * kLanes) {
    const size_t ahead = (i < turn ? distance : distance + next_row - depth) * sizeof(T);
    const auto first = hn::LoadU(d, x + i), second = hn::LoadU(d, x + i + kLanes);
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      const T* const row = b + r * stride + i;
      if (kLanes > 1) PrefetchAhead(row, ahead);
      if (sizeof(first) == kCacheLine) PrefetchAhead(row + kLanes, ahead);
      Accumulate(first, hn::LoadU(d, row), sums[0][r]);
      Accumulate(second, hn::LoadU(d, row + kLanes), sums[1][r]);
    }
  }
  for (; i < depth; i += kLanes) {
    const FirstLanes<T> lanes(std::min(kLanes, depth - i));
    const auto factor = lanes.Read(x + i);
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      Accumulate(factor, lanes.Read(b + r * stride + i), sums[0][r]);
    }
  }
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    y[r] = hn::GetLane(hn::SumOfLanes(d, hn::Add(sums[0][r], sums[1][r])));
  }
}

// The matrix that this thread last took dot products with, if it went forwards.
constinit thread_local const void* read_forwards = nullptr;

template <typename T>
void DotRows(const T* x, const T* b, size_t stride, size_t depth, size_t count, T* y) {
  // An iterative solver multiplies by the same matrix again and again. Going back and forth begins
  // with the rows that the caches still hold.
  const size_t groups = count / kStreams;
  const bool backwards = groups > 1 && read_forwards == b;
  if (groups > 1) read_forwards = backwards ? nullptr : b;
  for (size_t i = 0; i < groups; ++i) {
    // Each stream keeps to a quarter of the rows, so that it never has to start again.
    const size_t row = backwards ? groups - 1 - i : i;
    T dots[kStreams];
    Dots<kStreams>(x, b + row * stride, groups * stride, depth, backwards ? -stride : stride, dots);
    RUNNEL_UNROLLED for (size_t s = 0; s < kStreams; ++s) y[row + s * groups] = dots[s];
  }
  for (size_t row = groups * kStreams; row < count; ++row) {
    Dots<1>(x, b + row * stride, 0, depth, stride, y + row);
  }
}

template <typename T>
void VectorTimesMatrix(const void* x, const MatrixView& b, size_t depth, IndexRange columns,
                       void* y) {
  const T* const first =
      static_cast<const T*>(b.data) + columns.begin * (b.transposed ? b.stride : 1);
  (b.transposed ? DotRows<T> : SumRows<T>)(static_cast<const T*>(x), first, b.stride, depth,
                                           columns.size(), static_cast<T*>(y) + columns.begin);
}

auto VectorLoop(Element element) {
  return ForSum(element, []<typename T>() { return &VectorTimesMatrix<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(VectorLoop);

void MultiplyVector(Element element, const void* x, const MatrixView& b, size_t depth,
                    IndexRange columns, void* y) {
  HWY_DYNAMIC_DISPATCH(VectorLoop)(element)(x, b, depth, columns, y);
}

}  // namespace runnel::internal::simd
#endif
