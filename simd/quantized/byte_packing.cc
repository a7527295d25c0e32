// A packed panel of bytes holds four steps of the depth side by side for each column. If a run is
// not a multiple of four, the tiles read its last four bytes, so as not to pass its end. Those that
// they have read before meet zeros.

#include <algorithm>
#include <cstring>

#include "runnel/simd/quantized/byte_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/byte_packing.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/quantized/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// Puts the `steps` rows of B from `row` on in the high bytes of a vector's words.
HWY_INLINE void Interleave(const MatrixView& b, size_t row, size_t steps, size_t column,
                           size_t columns, int32_t* to) {
  const auto* const data = static_cast<const uint8_t*>(b.data);
  const size_t stride = b.stride;
  if (b.transposed) {
    const uint8_t* const from = data + column * stride + row;
    if (steps == 4 && columns == kLanes) {
      RUNNEL_UNROLLED for (size_t j = 0; j < kLanes; ++j) std::memcpy(to + j, from + j * stride, 4);
      return;
    }
    hn::Store(hn::Zero(WordTag()), WordTag(), to);
    for (size_t j = 0; j < columns; ++j) {
      std::memcpy(reinterpret_cast<char*>(to + j + 1) - steps, from + j * stride, steps);
    }
    return;
  }
  const hn::ScalableTag<uint32_t> d;
  auto words = hn::Zero(d);
  for (size_t k = row; k < row + steps; ++k) {
    const auto next = hn::BitCast(d, ReadCodes(data + k * stride + column, columns));
    words = hn::Or(hn::ShiftRight<8>(words), hn::ShiftLeft<24>(next));
  }
  hn::Store(hn::BitCast(WordTag(), words), WordTag(), to);
}

void PackBlock(const PackingJob& job) {
  const Panels& layout = job.layout;
  const MatrixView b = job.b;
  const size_t run = job.block.piece.size(), columns = std::min(kLanes, layout.columns());
  auto* to = static_cast<int32_t*>(job.packed);
  for (size_t panel = job.panels.begin; panel < job.panels.end; ++panel) {
    const size_t vectors = layout.vectors(panel);
    const size_t first = layout.first_column(panel), last_vector = layout.last_vector(panel);
    for (size_t tap = 0; tap < job.block.taps.size(); ++tap) {
      for (size_t k = 0; k < run; k += 4) {
        for (size_t v = 0; v < vectors; ++v, to += kLanes) {
          Interleave(b, job.block.first + tap * run + k, std::min<size_t>(4, run - k),
                     first + (v + 1 == vectors ? last_vector : v * kLanes), columns, to);
        }
      }
    }
  }
}

void SumPackedColumns(const PackedMatrices& b, size_t index, int32_t* sums) {
  const Panels& layout = b.panels();
  const auto ones = PlainDot::Activations(hn::Set(WordTag(), 0x01010101));
  const FirstLanes<int32_t> lanes(std::min(kLanes, layout.columns()));
  for (size_t panel = 0; panel < layout.count(); ++panel) {
    const size_t vectors = layout.vectors(panel);
    for (size_t v = 0; v < vectors; ++v) {
      Words sum = hn::Zero(WordTag());
      for (size_t i = 0; i < b.depth().count(); ++i) {
        const DepthBlock block = b.depth()[i];
        const auto* const words = static_cast<const int32_t*>(b.panel(index, block, panel));
        for (size_t k = 0; k < block.packed_size / 4; ++k) {
          const Words weights = hn::Load(WordTag(), words + (k * vectors + v) * kLanes);
          PlainDot::Add(ones, PlainDot::Weights(weights), sum);
        }
      }
      const size_t offset = v + 1 == vectors ? layout.last_vector(panel) : v * kLanes;
      lanes.Write(sum, sums + layout.first_column(panel) + offset);
    }
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PackBlock);
HWY_EXPORT(SumPackedColumns);

void PackBytes(const PackingJob& job) { HWY_DYNAMIC_DISPATCH(PackBlock)(job); }

void SumColumns(const PackedMatrices& b, size_t index, int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(SumPackedColumns)(b, index, sums);
}

}  // namespace runnel::internal::simd
#endif
