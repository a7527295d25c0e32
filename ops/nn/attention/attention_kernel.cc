#include "runnel/ops/nn/attention/attention_kernel.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/tile_table.h"
#include "runnel/ops/nn/attention/score_masks.h"
#include "runnel/ops/nn/softmax.h"
#include "runnel/simd/attention/query_block.h"
#include "runnel/simd/gemm/gemv.h"
#include "runnel/simd/gemm/packing.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using simd::Advance;
using simd::CeilDiv;
using simd::MatrixView;

enum Input { kQueries, kKeys, kValues };

// The exponential, and the passes round it, as so many operations of a product.
constexpr double kSoftmaxFlops = 30;

// What both methods share.
class Attention {
 public:
  Attention(KernelSetup& s, const AttentionForm& form, size_t entries, const ScoreGrid& grid,
            bool survey)
      : element_(ElementOf(s.output_type(0))),
        loops_(&simd::ScoreLoops::For(element_)),
        queries_(form.queries, s.input(kQueries)),
        keys_(form.keys, s.input(kKeys)),
        values_(form.values, s.input(kValues)),
        results_(form.results, s.output(0)),
        score_scale_(std::abs(form.scale) > 1 ? form.scale : 1),
        query_scale_(form.scale / score_scale_),
        entries_(entries),
        grid_(grid),
        masks_(s, form, grid, survey) {
    s.set_flops(flops_per_score() * entries * grid.queries * grid.keys);
    if (masks_.survey_bytes() > 0) s.ReserveScratch(masks_.survey_bytes());
  }

 protected:
  size_t bytes() const { return simd::SizeOf(element_); }
  double flops_per_score() const { return 2.0 * (keys_.columns + values_.columns) + kSoftmaxFlops; }
  double nanoseconds_per_score() const {
    return flops_per_score() * bytes() / sizeof(float) / simd::Core().flops_per_nanosecond;
  }
  void ScaleScores(void* scores, size_t count) const {
    if (score_scale_ != 1) loops_->scale(scores, score_scale_, scores, count);
  }
  void* Result(const KernelContext& c, size_t entry, size_t query) const {
    return Advance(element_, c.output(), results_.OffsetOf(entry) + query * results_.row_stride);
  }

  simd::Element element_;
  const simd::ScoreLoops* loops_;
  PlacedMatrices queries_, keys_, values_, results_;
  // Scaling the queries is less work, but a factor above 1 could make them overflow.
  double score_scale_, query_scale_;
  size_t entries_;
  ScoreGrid grid_;
  ScoreMasks masks_;
};

// For few queries, as in a decoder: each by itself, with vectors along the depth.
class ByRows : public Attention {
 public:
  ByRows(KernelSetup& s, const AttentionForm& form, size_t entries, size_t queries, size_t keys)
      : Attention(s, form, entries,
                  {queries, keys, 1, kBlockKeys, queries, CeilDiv(keys, kBlockKeys)},
                  /*survey=*/false) {}

  void operator()(KernelContext& c) const {
    // Each number of the keys and values is loaded for one multiply-add.
    const double nanoseconds = 60 + 3 * nanoseconds_per_score() * grid_.keys;
    c.ParallelFor(entries_ * grid_.queries, nanoseconds,
                  [&](size_t begin, size_t end) { Compute(c, {begin, end}); });
  }

  // The queries are counted through the batch.
  void Compute(const KernelContext& c, simd::IndexRange units) const {
    const size_t query_bytes = AlignUp(keys_.columns * bytes());
    const size_t score_bytes = AlignUp(grid_.keys * bytes());
    const size_t tile_bytes = masks_.tile_bytes(std::min(grid_.keys, kBlockKeys));
    char* const query = static_cast<char*>(ThreadScratch(query_bytes + score_bytes + tile_bytes));
    char* const scores = query + query_bytes;
    std::memset(query + query_bytes - kAlignment, 0, kAlignment);
    std::memset(scores + score_bytes - kAlignment, 0, kAlignment + tile_bytes);
    for (size_t unit = units.begin; unit < units.end; ++unit)
      Attend(c, unit / grid_.queries, unit % grid_.queries, query, scores, scores + score_bytes);
  }

 private:
  static constexpr size_t kBlockKeys = 2048;

  void Attend(const KernelContext& c, size_t entry, size_t row, void* query, void* scores,
              void* tiles) const {
    const size_t depth = keys_.columns;
    const MatrixView given = queries_.View(element_, c.input(kQueries), entry, row);
    if (given.transposed)
      simd::TransposeElements(bytes(), given.data, given.stride, depth, 1, query, 1);
    loops_->scale(given.transposed ? query : given.data, query_scale_, query, depth);
    MatrixView keys = keys_.View(element_, c.input(kKeys), entry);
    keys.transposed = !keys.transposed;
    for (size_t i = 0; i < grid_.key_blocks; ++i) {
      simd::MultiplyVector(element_, query, keys, depth, grid_.Keys(i), scores);
      ScaleScores(Advance(element_, scores, i * kBlockKeys), grid_.Keys(i).size());
      masks_.Apply(c, {entry, row, i}, 1, Advance(element_, scores, i * kBlockKeys), tiles);
      NoteWork(nanoseconds_per_score() * grid_.Keys(i).size());
    }
    // If one weight is NaN then all are, and a product with zero leaves them so.
    bool is_nan = false;
    simd::ForFloating(element_, [&]<typename T>() {
      SoftmaxRows(static_cast<T*>(scores), static_cast<T*>(scores), 1, grid_.keys);
      is_nan = std::isnan(*static_cast<T*>(scores));
    });
    for (size_t i = 0; i < grid_.key_blocks && !is_nan; ++i)
      masks_.ZeroWeights(c, {entry, row, i}, 1, Advance(element_, scores, i * kBlockKeys), tiles);
    simd::MultiplyVector(element_, scores, values_.View(element_, c.input(kValues), entry),
                         grid_.keys, {0, values_.columns}, Result(c, entry, row));
  }
};

// Blocks of queries against blocks of keys, whose scores stay in the L1 cache.
class ByBlocks : public Attention {
 public:
  ByBlocks(KernelSetup& s, const AttentionForm& form, size_t entries, const ScoreGrid& grid)
      : Attention(s, form, entries, grid, /*survey=*/true),
        by_rows_(s, form, entries, grid.queries, grid.keys) {
    // The rows of one head are a small part of each row of the tensor. So they would use few sets
    // of the caches, and each block of queries would fetch them anew.
    constexpr size_t kLeastSpread = 64 << 10, kMostCopied = 4 << 20;
    const size_t dense = grid.keys * (keys_.columns + values_.columns) * bytes();
    const size_t spread = grid.keys * (keys_.row_stride + values_.row_stride) * bytes();
    const bool copies = grid.query_blocks > 2 && spread > std::max(kLeastSpread, dense) &&
                        dense <= kMostCopied && keys_.column_stride <= 1 &&
                        values_.column_stride <= 1;
    copy_bytes_ = copies ? dense : 0;
  }

  void operator()(KernelContext& c) const {
    if (masks_.survey_bytes() > 0) masks_.Survey(c);
    const double nanoseconds =
        nanoseconds_per_score() * grid_.keys * grid_.queries / grid_.query_blocks;
    c.ParallelFor(entries_ * grid_.query_blocks, 300 + nanoseconds, [&](size_t unit, size_t end) {
      const size_t block_bytes =
          simd::QueryBlock::ScratchBytes(element_, keys_.columns, values_.columns);
      const size_t tile_bytes =
          masks_.tile_bytes(simd::QueryBlock::kKeys * simd::QueryBlock::MostQueries(element_));
      char* const scratch =
          static_cast<char*>(ThreadScratch(block_bytes + tile_bytes + copy_bytes_));
      char* const tiles = scratch + block_bytes;
      std::memset(tiles, 0, tile_bytes);
      Head head;
      std::vector<simd::IndexRange> again;
      for (; unit < end; ++unit) {
        const size_t entry = unit / grid_.query_blocks;
        Select(c, entry, tiles + tile_bytes, head);
        Attend(c, entry, unit % grid_.query_blocks, head, scratch, tiles);
        ListNotFinite(c, entry, grid_.Queries(unit % grid_.query_blocks), again);
      }
      for (const simd::IndexRange& units : again) by_rows_.Compute(c, units);
    });
  }

 private:
  // The keys and values that a thread is working on.
  struct Head {
    const void* sources[2] = {};
    MatrixView keys, values;
    // The largest magnitude of a key's numbers, or infinity if a key or a value is not finite.
    std::optional<double> largest_key;
  };

  MatrixView Dense(const MatrixView& matrix, size_t columns, char* copy) const {
    const size_t row_bytes = columns * bytes();
    for (size_t key = 0; key < grid_.keys; ++key)
      std::memcpy(copy + key * row_bytes, Advance(element_, matrix.data, key * matrix.stride),
                  row_bytes);
    return {copy, columns};
  }

  void Select(const KernelContext& c, size_t entry, char* copy, Head& head) const {
    const MatrixView keys = keys_.View(element_, c.input(kKeys), entry);
    const MatrixView values = values_.View(element_, c.input(kValues), entry);
    if (head.sources[0] == keys.data && head.sources[1] == values.data) return;
    head = {{keys.data, values.data}, keys, values};
    if (copy_bytes_ == 0) return;
    head.keys = Dense(keys, keys_.columns, copy);
    head.values = Dense(values, values_.columns, copy + grid_.keys * keys_.columns * bytes());
  }

  double Largest(const MatrixView& m, size_t rows, size_t columns) const {
    const auto [low, high] = m.transposed ? loops_->range(m.data, columns, rows, m.stride)
                                          : loops_->range(m.data, rows, columns, m.stride);
    return std::max(-low, high);
  }

  // A block divides by the sum of the weights last, so huge values may overflow on the way. ByRows
  // divides first, and takes such queries again.
  void ListNotFinite(const KernelContext& c, size_t entry, simd::IndexRange rows,
                     std::vector<simd::IndexRange>& units) const {
    const auto are_finite = [&](size_t first, size_t count) {
      return Largest({Result(c, entry, first), results_.row_stride}, count, values_.columns) <
             INFINITY;
    };
    if (are_finite(rows.begin, rows.size())) return;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const size_t unit = entry * grid_.queries + row;
      if (!are_finite(row, 1)) units.push_back({unit, unit + 1});
    }
  }

  // No score is higher, before the masks.
  double Ceiling(const simd::QueryBlock& block, Head& head) const {
    if (!head.largest_key) {
      head.largest_key = Largest(head.values, grid_.keys, values_.columns) < INFINITY
                             ? Largest(head.keys, grid_.keys, keys_.columns)
                             : INFINITY;
    }
    // Doubled, for the roundings of the sum.
    const double bound =
        2.0 * std::abs(score_scale_) * keys_.columns * block.LargestQuery() * *head.largest_key;
    return bound < std::numeric_limits<float>::max() ? bound : INFINITY;
  }

  // Blocks that the masks push far down come last, and are left out if all their weights would be
  // exactly zero. So the result is the same as if they were not.
  void Attend(const KernelContext& c, size_t entry, size_t index, Head& head, void* scratch,
              void* tiles) const {
    constexpr double kFarDown = 1000;  // Its exponential is zero even in a double.
    const simd::IndexRange rows = grid_.Queries(index);
    simd::QueryBlock block(element_, queries_.View(element_, c.input(kQueries), entry, rows.begin),
                           rows.size(), keys_.columns, values_.columns, query_scale_, scratch);
    const auto add_keys = [&](size_t i) {
      const simd::IndexRange keys = grid_.Keys(i);
      void* const scores = block.Score(head.keys, keys);
      ScaleScores(scores, keys.size() * block.width());
      masks_.Apply(c, {entry, index, i}, block.width(), scores, tiles);
      block.Weigh(keys.size());
      masks_.ZeroWeights(c, {entry, index, i}, block.width(), scores, tiles);
      block.AddValues(head.values, keys);
      NoteWork(nanoseconds_per_score() * keys.size() * rows.size());
    };
    const auto lift = [&](size_t i) { return masks_.Ceiling(c, {entry, index, i}, 0); };
    double top = -INFINITY;
    for (size_t i = 0; i < grid_.key_blocks; ++i) top = std::max(top, lift(i));
    const auto is_far_down = [&](size_t i) { return lift(i) < top - kFarDown; };
    size_t left = grid_.key_blocks;
    for (size_t i = 0; i < grid_.key_blocks; ++i) {
      if (!is_far_down(i)) add_keys(i), --left;
    }
    if (left > 0) {
      const double ceiling = Ceiling(block, head), floor = block.LeastMaximum();
      for (size_t i = 0; i < grid_.key_blocks; ++i) {
        if (is_far_down(i) &&
            !(ceiling < INFINITY &&
              masks_.Ceiling(c, {entry, index, i}, ceiling) - floor < -kFarDown)) {
          add_keys(i);
        }
      }
    }
    block.Finish(Result(c, entry, rows.begin), results_.row_stride);
  }

  ByRows by_rows_;
  size_t copy_bytes_;
};

}  // namespace

Kernel AttentionKernel(KernelSetup& s, const AttentionForm& form, size_t entries, size_t queries,
                       size_t keys) {
  const simd::TileFamily& tiles = *TilesFor(s.output_type(0));
  if (keys == 0) {
    return [bytes = s.output(0).num_elements() * SizeOf(tiles.output)](KernelContext& c) {
      WatchedFill(c.output<char>(), bytes);
    };
  }
  // A block leaves the lanes beyond its queries idle.
  if (queries <= std::max<size_t>(tiles.lanes / 3, 1))
    return ByRows(s, form, entries, queries, keys);
  constexpr size_t kKeys = simd::QueryBlock::kKeys;
  return ByBlocks(
      s, form, entries,
      {queries, keys, tiles.lanes, kKeys,
       CeilDiv(queries, simd::QueryBlock::MostQueries(tiles.output)), CeilDiv(keys, kKeys)});
}

}  // namespace runnel::internal
