#include "runnel/simd/gemm/dot_products.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/dot_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// Up to three columns share each load of A. Their sums fill three quarters of the registers.
constexpr size_t kMaxColumns = 3;
template <size_t kColumns>
constexpr size_t kRows = HWY_TARGET == HWY_AVX3 || kColumns == 1 ? 8 : 4;
static_assert(kDotBandRows % 8 == 0);

// Adds to the totals of kColumns columns each row's dot product with them. `runs` is as
// RowSource::Locate sets it. The totals are padded to whole tiles, and the padding gets the last
// row's.
template <typename T, size_t kColumns>
void AddDots(const void* const* runs, size_t rows, const DepthBlock& block, const T* columns,
             size_t depth, T (*totals)[kDotBandRows]) {
  const hn::ScalableTag<T> d;
  using Vector = hn::Vec<decltype(d)>;
  constexpr size_t kLanes = hn::MaxLanes(d), kHigh = kRows<kColumns>;
  const size_t run = block.piece.size();
  const FirstLanes<T> rest(run % kLanes);
  for (size_t first = 0; first < rows; first += kHigh) {
    Vector sums[kHigh][kColumns];
    RUNNEL_UNROLLED for (auto& row : sums) {
      RUNNEL_UNROLLED for (Vector& sum : row) sum = hn::Zero(d);
    }
    const T* weights = columns + block.first;
    for (size_t tap = 0; tap < block.taps.size(); ++tap, weights += run) {
      const T* a[kHigh];
      RUNNEL_UNROLLED for (size_t r = 0; r < kHigh; ++r) {
        a[r] = static_cast<const T*>(runs[tap * rows + std::min(first + r, rows - 1)]);
      }
      const auto step = [&](size_t k, bool whole) HWY_ATTR __attribute__((always_inline)) {
        Vector w[kColumns];
        RUNNEL_UNROLLED for (size_t j = 0; j < kColumns; ++j) {
          w[j] = whole ? hn::LoadU(d, weights + j * depth + k) : rest.Read(weights + j * depth + k);
        }
        RUNNEL_UNROLLED for (size_t r = 0; r < kHigh; ++r) {
          const Vector x = whole ? hn::LoadU(d, a[r] + k) : rest.Read(a[r] + k);
          RUNNEL_UNROLLED for (size_t j = 0; j < kColumns; ++j) Accumulate(x, w[j], sums[r][j]);
        }
      };
      size_t k = 0;
      for (; k + kLanes <= run; k += kLanes) step(k, true);
      if (k != run) step(k, false);
    }
    RUNNEL_UNROLLED for (size_t r = 0; r < kHigh; ++r) {
      RUNNEL_UNROLLED for (size_t j = 0; j < kColumns; ++j) {
        totals[j][first + r] += hn::GetLane(hn::SumOfLanes(d, sums[r][j]));
      }
    }
  }
}

template <typename T>
void Finish(const T (*totals)[kDotBandRows], size_t rows, size_t columns,
            const LayerOutput& output) {
  const T* const residual = static_cast<const T*>(output.residual);
  const T low = output.activation.min, high = output.activation.max;
  for (size_t j = 0; j < columns; ++j) {
    const T bias = output.bias == nullptr ? 0 : static_cast<const T*>(output.bias)[j];
    for (size_t i = 0, at = j; i < rows; ++i, at += output.stride) {
      const T sum = totals[j][i] + bias + (residual ? residual[at] : 0);
      // With their operands in this order, both pass NaN on.
      static_cast<T*>(output.data)[at] = std::min(std::max(sum, low), high);
    }
  }
  output.ActivateUnlessClamp(rows, columns);
}

template <typename T>
void MultiplyRows(const RowSource& a, const void* b, const DepthBlocks& depth, size_t columns,
                  IndexRange rows, const LayerOutput& output, void* scratch) {
  static constexpr std::array kLoops = {&AddDots<T, 1>, &AddDots<T, 2>, &AddDots<T, kMaxColumns>};
  const size_t parts = CeilDiv(columns, kMaxColumns);
  const void* runs[kDotBandRows * DepthBlocks::kMaxTaps];
  for (size_t first = rows.begin; first < rows.end; first += kDotBandRows) {
    const IndexRange band = {first, std::min(rows.end, first + kDotBandRows)};
    T totals[kMaxDotColumns][kDotBandRows];
    for (size_t j = 0; j < columns; ++j) std::fill_n(totals[j], kDotBandRows, T{0});
    for (size_t i = 0; i < depth.count(); ++i) {
      const DepthBlock block = depth[i];
      a.Locate(band, block, runs, scratch);
      for (size_t part = 0; part < parts; ++part) {
        const IndexRange own = IndexRange{0, columns}.Part(part, parts);
        kLoops[own.size() - 1](runs, band.size(), block,
                               static_cast<const T*>(b) + own.begin * depth.depth(), depth.depth(),
                               totals + own.begin);
      }
    }
    Finish(totals, band.size(), columns, output.From(first, 0));
  }
}

auto DotLoop(Element element) {
  return ForFloating(element, []<typename T>() { return &MultiplyRows<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(DotLoop);

bool PrefersDots(const TileFamily& tiles, const DepthBlocks& depth, size_t columns) {
  const size_t lanes = tiles.lanes;
  // Summing a vector's lanes costs about as much as eight multiply-adds.
  return IsFloating(tiles.operand) && 2 * columns < lanes && depth.run() >= 2 * lanes &&
         depth.depth() >= 8 * lanes;
}

void MultiplyByDots(const RowSource& a, const void* b, const DepthBlocks& depth, size_t columns,
                    IndexRange rows, const LayerOutput& output, void* scratch) {
  HWY_DYNAMIC_DISPATCH(DotLoop)(output.element)(a, b, depth, columns, rows, output, scratch);
}

}  // namespace runnel::internal::simd
#endif
