// The loops of one kind of reduction on one element type, with the types erased.
#pragma once

#include <cstddef>

#include "runnel/ops/compute/integer_view.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {

// On bool, kMax is "any" and kMin is "all". The last two are for float and double only.
enum class ReductionKind {
  kSum,
  kMean,
  kProduct,
  kMax,
  kMin,
  kNorm,
  kMeanSquare,
  kHalfSumOfSquares
};

// Elements are folded into totals, which may be of a wider type, and totals are finished into
// results of the elements' type. ops/compute/fold.h gives the arithmetic.
struct Reducer {
  // The most columns that FoldColumns takes. With a group of input rows, their totals stay in L1.
  static constexpr size_t kTile = 512;

  // For a number type (a real one for the extremes) or bool, but not half or bfloat16.
  static Reducer For(ReductionKind kind, DataType type);

  // A matrix of elements or of totals, whose rows are `stride` apart.
  struct Block {
    const void* data;
    bool holds_totals;
    size_t rows;
    size_t width;  // At most kTile.
    size_t stride;
  };
  // Writes the total of each column.
  void FoldColumns(const Block& block, void* totals) const;

  simd::FoldLoops elements;
  simd::FoldLoops totals;
  // Folds row r of `width` elements into row ids[r] of `totals`, if that lies in [begin, end).
  // Null for the kinds that sum squares.
  void (*scatter)(const void* input, IntegerView ids, int64_t rows, int64_t width, int64_t begin,
                  int64_t end, void* totals);
  // Writes the results of `count` totals, each of `terms` elements.
  void (*finish)(const void* totals, void* results, size_t count, int64_t terms);
  size_t element_bytes;
  size_t total_bytes;
};

// Room for Reducer::kTile totals of any type.
struct alignas(64) TotalsTile {
  std::byte bytes[Reducer::kTile * 2 * sizeof(double)];
};

}  // namespace runnel::internal
