#include "runnel/simd/gemm/dot_products.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/dot_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using math::Floats;
using math::kFloats;
using math::kLanes;
namespace hn = hwy::HWY_NAMESPACE;

// Two pipes with a latency of four need eight independent sums.
constexpr size_t kRows = 8;
static_assert(kDotBandRows % kRows == 0);

// Adds each row's dot product with `column` to its total. `runs` is as RowSource::Locate sets it.
// The totals are padded to a multiple of kRows, and the padding gets the last row's.
void AddDots(const float* const* runs, size_t rows, const DepthBlock& block, const float* column,
             float* totals) {
  const Floats zero = hn::Zero(kFloats);
  const size_t run = block.piece.size();
  for (size_t first = 0; first < rows; first += kRows) {
    Floats sums[kRows];
    RUNNEL_UNROLLED for (Floats& sum : sums) sum = zero;
    const float* weights = column + block.first;
    for (size_t tap = 0; tap < block.taps.size(); ++tap, weights += run) {
      const float* a[kRows];
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        a[r] = runs[tap * rows + std::min(first + r, rows - 1)];
      }
      size_t k = 0;
      for (; k + kLanes <= run; k += kLanes) {
        const Floats w = math::LoadFloats(weights + k);
        RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
          sums[r] = hn::MulAdd(math::LoadFloats(a[r] + k), w, sums[r]);
        }
      }
      if (k == run) continue;
      const Floats w = math::LoadFirst(weights + k, run - k, zero);
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        sums[r] = hn::MulAdd(math::LoadFirst(a[r] + k, run - k, zero), w, sums[r]);
      }
    }
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      totals[first + r] += hn::GetLane(hn::SumOfLanes(kFloats, sums[r]));
    }
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(AddDots);

namespace {

void Finish(const float (*totals)[kDotBandRows], size_t rows, size_t columns,
            const LayerOutput& output) {
  for (size_t j = 0; j < columns; ++j) {
    const float bias = output.bias == nullptr ? 0 : output.bias[j];
    for (size_t i = 0, at = j; i < rows; ++i, at += output.stride) {
      const float sum = totals[j][i] + bias + (output.residual ? output.residual[at] : 0);
      // With their operands in this order, both pass NaN on.
      output.data[at] = std::min(std::max(sum, output.activation.min), output.activation.max);
    }
  }
  output.ActivateUnlessClamp(rows, columns);
}

}  // namespace

bool PrefersDots(const DepthBlocks& depth, size_t columns) {
  const size_t lanes = BestTiles().lanes;
  // Summing a vector's lanes costs about as much as eight multiply-adds.
  return 2 * columns < lanes && depth.run() >= 2 * lanes && depth.depth() >= 8 * lanes;
}

void MultiplyByDots(const RowSource& a, const float* b, const DepthBlocks& depth, size_t columns,
                    IndexRange rows, const LayerOutput& output, float* scratch) {
  const float* runs[kDotBandRows * DepthBlocks::kMaxTaps];
  for (size_t first = rows.begin; first < rows.end; first += kDotBandRows) {
    const IndexRange band = {first, std::min(rows.end, first + kDotBandRows)};
    float totals[kMaxDotColumns][kDotBandRows];
    for (size_t j = 0; j < columns; ++j) std::fill_n(totals[j], kDotBandRows, 0.f);
    for (size_t i = 0; i < depth.count(); ++i) {
      const DepthBlock block = depth[i];
      a.Locate(band, block, runs, scratch);
      for (size_t j = 0; j < columns; ++j) {
        HWY_DYNAMIC_DISPATCH(AddDots)(runs, band.size(), block, b + j * depth.depth(), totals[j]);
      }
    }
    Finish(totals, band.size(), columns, output.From(first, 0));
  }
}

}  // namespace runnel::internal::simd
#endif
