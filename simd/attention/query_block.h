#pragma once

#include <cstddef>

#include "runnel/simd/attention/score_loops.h"
#include "runnel/simd/gemm/layout.h"

namespace runnel::internal::simd {

// Attention for a few vectors' worth of queries, which meet the keys a block at a time.
//
// All is kept transposed, with a lane for each query. The queries are then the panel of the first
// product and the weights that of the second, so the GEMM's tiles read the keys and the values
// where they lie. And the softmax never has to look across lanes.
class QueryBlock {
 public:
  // The scores of so many keys, the queries and the results fit the L1 cache together.
  static constexpr size_t kKeys = 64;

  static size_t MostQueries(Element element);
  static size_t ScratchBytes(Element element, size_t depth, size_t value_depth);

  // `queries` is `count` x `depth`. `scratch` is aligned.
  QueryBlock(Element element, const MatrixView& queries, size_t count, size_t depth,
             size_t value_depth, double scale, void* scratch);

  size_t width() const { return softmax_.width; }

  // For each block of up to kKeys rows of the keys, call these three in turn. The first gives the
  // scores, a row of width() for each key. The second puts their weights in their place.
  void* Score(const MatrixView& keys, IndexRange rows);
  void Weigh(size_t count);
  void AddValues(const MatrixView& values, IndexRange rows);

  // The largest magnitude in the scaled queries; infinity if one is NaN.
  double LargestQuery() const;
  // Each query has had a score as high as this.
  double LeastMaximum() const;

  // Writes a row of `value_depth` for each query.
  void Finish(void* results, size_t stride);

 private:
  void Multiply(const MatrixView& a, size_t rows, size_t depth, const void* panel, void* c,
                bool adds) const;

  const TileFamily& tiles_;
  const ScoreLoops& loops_;
  size_t count_;
  size_t depth_;
  size_t value_depth_;
  void* queries_;
  void* scores_;
  RunningSoftmax softmax_;
  bool has_results_ = false;
};

}  // namespace runnel::internal::simd
