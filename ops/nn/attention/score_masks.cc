#include "runnel/ops/nn/attention/score_masks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runnel/ops/compute/tile_table.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/gemm/packing.h"
#include "runnel/simd/movement/transpose.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using Kind = AttentionForm::Mask::Kind;
constexpr int kFirstTerm = 3;

// Clears the flags of the queries for which each key lies outside the band.
void ClearOutside(const AttentionForm::Band& band, simd::IndexRange queries, simd::IndexRange keys,
                  size_t width, uint8_t* flags) {
  const auto lane = [&](int64_t query) {
    return std::clamp<int64_t>(query - static_cast<int64_t>(queries.begin), 0, width);
  };
  for (int64_t key = keys.begin; key < static_cast<int64_t>(keys.end); ++key, flags += width) {
    const int64_t first = lane(key - band.highest), end = lane(key - band.lowest + 1);
    if (first > 0) std::memset(flags, 0, first);
    if (end < static_cast<int64_t>(width)) std::memset(flags + end, 0, width - end);
  }
}

// Both hold zeros and ones, and have room for whole words.
void Intersect(const uint8_t* term, bool is_negated, size_t count, uint8_t* flags) {
  const uint64_t flip = is_negated ? 0x0101010101010101 : 0;
  for (size_t i = 0; i < count; i += sizeof(uint64_t)) {
    uint64_t a, b;
    std::memcpy(&a, flags + i, sizeof(a));
    std::memcpy(&b, term + i, sizeof(b));
    a &= b ^ flip;
    std::memcpy(flags + i, &a, sizeof(a));
  }
}

}  // namespace

ScoreMasks::ScoreMasks(const KernelSetup& s, const AttentionForm& form, const ScoreGrid& grid,
                       bool survey)
    : element_(ElementOf(s.output_type(0))),
      loops_(&simd::ScoreLoops::For(element_)),
      grid_(grid),
      zeroes_weights_(form.zeroes_weights) {
  int input = kFirstTerm;
  for (const AttentionForm::Mask& given : form.masks) {
    Mask& mask = masks_.emplace_back(Mask{given.kind, given.fill, given.band});
    for (const auto& [matrices, is_negated] : given.terms) {
      const PlacedMatrices placed(matrices, s.input(input));
      const Term& term = mask.terms.emplace_back(Term{
          placed, is_negated, input, s.input(input).num_elements() / placed.rows / placed.columns,
          ranges_, placed.rows == 1 ? 1 : grid.query_blocks,
          placed.columns == 1 ? 1 : grid.key_blocks});
      if (survey) ranges_ += term.count * term.block_rows * term.block_columns;
      ++input;
    }
  }
}

size_t ScoreMasks::tile_bytes(size_t scores) const {
  return empty() ? 0 : AlignUp(scores) * SizeOf(element_);
}

void ScoreMasks::Survey(const KernelContext& c) const {
  for (const Mask& mask : masks_) {
    const bool is_numbers = mask.kind == Kind::kAddTensor;
    const size_t bytes = is_numbers ? SizeOf(element_) : 1;
    for (const Term& term : mask.terms) {
      const PlacedMatrices& m = term.matrices;
      const double nanoseconds =
          1.0 * m.rows / term.block_rows * m.columns * bytes / simd::Core().bytes_per_nanosecond;
      c.ParallelFor(term.count * term.block_rows, 2 * nanoseconds, [&](size_t at, size_t end) {
        for (; at < end; ++at) {
          const simd::IndexRange rows =
              m.rows == 1 ? simd::IndexRange{0, 1} : grid_.Queries(at % term.block_rows);
          const char* const first =
              c.input<char>(term.input) +
              (at / term.block_rows * m.rows + rows.begin) * m.columns * bytes;
          for (size_t i = 0; i < term.block_columns; ++i) {
            const simd::IndexRange keys = m.columns == 1 ? simd::IndexRange{0, 1} : grid_.Keys(i);
            c.scratch<simd::ValueRange>()[term.first_range + at * term.block_columns + i] =
                (is_numbers ? loops_->range : loops_->range_of_bytes)(
                    first + keys.begin * bytes, rows.size(), keys.size(), m.columns);
          }
        }
      });
    }
  }
}

simd::ValueRange ScoreMasks::RangeOf(const KernelContext& c, const Term& term,
                                     const Block& block) const {
  if (ranges_ == 0) return {-INFINITY, INFINITY};
  const PlacedMatrices& m = term.matrices;
  const size_t matrix = m.OffsetOf(block.entry) / (m.rows * m.columns);
  const size_t row = matrix * term.block_rows + (m.rows == 1 ? 0 : block.query_block);
  return c.scratch<simd::ValueRange>()[term.first_range + row * term.block_columns +
                                       (m.columns == 1 ? 0 : block.key_block)];
}

ScoreMasks::Holds ScoreMasks::WhereHolds(const KernelContext& c, const Mask& mask,
                                         const Block& block) const {
  const simd::IndexRange queries = grid_.Queries(block.query_block),
                         keys = grid_.Keys(block.key_block);
  const auto least = static_cast<int64_t>(keys.begin - (queries.end - 1));
  const auto most = static_cast<int64_t>(keys.end - 1 - queries.begin);
  if (most < mask.band.lowest || least > mask.band.highest) return Holds::kNowhere;
  bool is_everywhere = least >= mask.band.lowest && most <= mask.band.highest;
  for (const Term& term : mask.terms) {
    const simd::ValueRange range = RangeOf(c, term, block);
    const bool all_true = range.low > 0, all_false = range.high == 0;
    if (term.is_negated ? all_true : all_false) return Holds::kNowhere;
    is_everywhere &= term.is_negated ? all_false : all_true;
  }
  return is_everywhere ? Holds::kEverywhere : Holds::kSomewhere;
}

double ScoreMasks::Ceiling(const KernelContext& c, const Block& block, double before) const {
  // Rounding as the scores do keeps it a bound.
  const auto plus = [&](double a, double b) {
    return element_ == simd::Element::kDouble ? a + b
                                              : static_cast<float>(a) + static_cast<float>(b);
  };
  double ceiling = before;
  for (const Mask& mask : masks_) {
    if (mask.kind == Kind::kAddTensor) {
      const simd::ValueRange range = RangeOf(c, mask.terms[0], block);
      ceiling = plus(ceiling, mask.terms[0].is_negated ? -range.low : range.high);
    } else if (const Holds holds = WhereHolds(c, mask, block); holds != Holds::kEverywhere) {
      const double filled = mask.kind == Kind::kReplace ? mask.fill : plus(ceiling, mask.fill);
      ceiling = holds == Holds::kNowhere ? filled : std::max(filled, ceiling);
    }
    if (!(ceiling < INFINITY)) return INFINITY;  // It may hold a NaN.
  }
  return ceiling;
}

void ScoreMasks::Gather(const KernelContext& c, const Term& term, size_t bytes, const Block& block,
                        size_t width, void* tile) const {
  const PlacedMatrices& m = term.matrices;
  const simd::IndexRange queries = grid_.Queries(block.query_block),
                         keys = grid_.Keys(block.key_block);
  const size_t corner =
      m.OffsetOf(block.entry) + queries.begin * m.row_stride + keys.begin * m.column_stride;
  const char* const from = c.input<char>(term.input) + corner * bytes;
  if (m.column_stride == 0) {
    // Each key gets a copy of the first one's row.
    simd::TransposeElements(bytes, from, m.row_stride, queries.size(), 1, tile, width);
    for (size_t key = 1; key < keys.size(); ++key)
      std::memcpy(static_cast<char*>(tile) + key * width * bytes, tile, queries.size() * bytes);
  } else if (width == 1) {
    std::memcpy(tile, from, keys.size() * bytes);
  } else if (bytes == 1) {
    simd::TransposeMatrix(1, queries.size(), keys.size(), from, m.row_stride, tile, width);
  } else {
    simd::TransposeElements(bytes, from, m.row_stride, queries.size(), keys.size(), tile, width);
  }
}

void ScoreMasks::FillWhereFails(const KernelContext& c, const Mask& mask, double fill,
                                bool replaces, const Block& block, size_t width, void* scores,
                                void* tiles) const {
  const Holds holds = WhereHolds(c, mask, block);
  if (holds == Holds::kEverywhere) return;
  const simd::IndexRange keys = grid_.Keys(block.key_block);
  const size_t count = keys.size() * width;
  auto* const flags = static_cast<uint8_t*>(tiles);
  std::memset(flags, holds == Holds::kSomewhere, AlignUp(count));
  if (holds == Holds::kSomewhere) {
    ClearOutside(mask.band, grid_.Queries(block.query_block), keys, width, flags);
    for (const Term& term : mask.terms) {
      Gather(c, term, 1, block, width, flags + AlignUp(count));
      Intersect(flags + AlignUp(count), term.is_negated, count, flags);
    }
  }
  loops_->fill(flags, fill, replaces, scores, count);
}

void ScoreMasks::Apply(const KernelContext& c, const Block& block, size_t width, void* scores,
                       void* tiles) const {
  for (const Mask& mask : masks_) {
    if (mask.kind != Kind::kAddTensor) {
      FillWhereFails(c, mask, mask.fill, mask.kind == Kind::kReplace, block, width, scores, tiles);
      continue;
    }
    const Term& term = mask.terms[0];
    if (const auto [low, high] = RangeOf(c, term, block); low == 0 && high == 0) continue;
    Gather(c, term, SizeOf(element_), block, width, tiles);
    loops_->add(tiles, term.is_negated ? -1 : 1, scores,
                grid_.Keys(block.key_block).size() * width);
  }
}

void ScoreMasks::ZeroWeights(const KernelContext& c, const Block& block, size_t width,
                             void* weights, void* tiles) const {
  if (zeroes_weights_) FillWhereFails(c, masks_.back(), 0, true, block, width, weights, tiles);
}

}  // namespace runnel::internal
