// Folding rows that lists of indices pick. Rows are taken in the order of the lists, and a column's
// result depends on that column alone.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal::simd {

// Row from[i] of one matrix goes with row to[i] of another.
struct RowPairs {
  const int64_t* from;
  const int64_t* to;
  size_t count;
};

// Each loop takes `width` columns of matrices whose rows are `stride` elements apart.

// Folds rows of the input into rows of totals, of the fold's FoldTotal type, one term at a time.
using ScatterLoop = void (*)(const void* input, RowPairs pairs, size_t width, size_t stride,
                             void* totals);
// For kSum, kProduct, kMax or kMin.
ScatterLoop ScatterLoopFor(Fold fold, Lane type);

// Loops for types of four or eight bytes.
struct RowSumLoops {
  // Adds scales[i] times row from[i] to row to[i] of the sums, all in the input's type.
  void (*add_scaled)(const void* input, const void* scales, RowPairs pairs, size_t width,
                     size_t stride, void* sums);
  // Adds the listed rows to one row of totals, as the loops of Fold::kSum do.
  void (*add_listed)(const void* input, const int64_t* rows, size_t count, size_t width,
                     size_t stride, void* totals, bool resumes);
};
RowSumLoops RowSumLoopsFor(Lane type);

}  // namespace runnel::internal::simd
