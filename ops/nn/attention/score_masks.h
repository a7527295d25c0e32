#pragma once

#include <vector>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/attention/placed_matrices.h"
#include "runnel/simd/attention/score_loops.h"

namespace runnel::internal {

// How the scores of one entry of the batch fall into blocks.
struct ScoreGrid {
  // They are cut at multiples of `lanes`.
  simd::IndexRange Queries(size_t block) const {
    return simd::IndexRange{0, queries}.Part(block, query_blocks, lanes);
  }
  simd::IndexRange Keys(size_t block) const {
    return {block * block_keys, std::min(keys, (block + 1) * block_keys)};
  }

  size_t queries, keys;
  size_t lanes;
  size_t block_keys;
  size_t query_blocks, key_blocks;
};

// Applies the masks of one _Attention node to blocks of scores. Immutable.
class ScoreMasks {
 public:
  struct Block {
    size_t entry;
    size_t query_block, key_block;
  };

  // With a `survey`, blocks that a mask leaves alone or covers whole cost nothing. It is made on
  // each run, and pays if the blocks have many queries.
  ScoreMasks(const KernelSetup& s, const AttentionForm& form, const ScoreGrid& grid, bool survey);

  bool empty() const { return masks_.empty(); }
  // Of the kernel's scratch memory, which Survey fills and the other calls read.
  size_t survey_bytes() const { return ranges_ * sizeof(simd::ValueRange); }
  // What each thread needs for blocks of so many scores.
  size_t tile_bytes(size_t scores) const;

  void Survey(const KernelContext& c) const;
  // No score of the block is higher after the masks, if none is above `before` beforehand.
  double Ceiling(const KernelContext& c, const Block& block, double before) const;

  // `scores` has a row of `width` for each key, with the queries along it. The second is for their
  // weights. `tiles` has been cleared once.
  void Apply(const KernelContext& c, const Block& block, size_t width, void* scores,
             void* tiles) const;
  void ZeroWeights(const KernelContext& c, const Block& block, size_t width, void* weights,
                   void* tiles) const;

 private:
  struct Term {
    PlacedMatrices matrices;
    bool is_negated;
    int input;
    size_t count;        // Of its distinct matrices.
    size_t first_range;  // In the survey, where its blocks lie by matrix, row and column.
    size_t block_rows, block_columns;
  };
  struct Mask {
    AttentionForm::Mask::Kind kind;
    double fill;
    AttentionForm::Band band;
    std::vector<Term> terms;
  };
  enum class Holds { kNowhere, kSomewhere, kEverywhere };

  simd::ValueRange RangeOf(const KernelContext& c, const Term& term, const Block& block) const;
  Holds WhereHolds(const KernelContext& c, const Mask& mask, const Block& block) const;
  void Gather(const KernelContext& c, const Term& term, size_t bytes, const Block& block,
              size_t width, void* tile) const;
  void FillWhereFails(const KernelContext& c, const Mask& mask, double fill, bool replaces,
                      const Block& block, size_t width, void* scores, void* tiles) const;

  simd::Element element_;
  const simd::ScoreLoops* loops_;
  ScoreGrid grid_;
  std::vector<Mask> masks_;
  bool zeroes_weights_;
  size_t ranges_ = 0;
};

}  // namespace runnel::internal
