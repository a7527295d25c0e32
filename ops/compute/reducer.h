// The loops of one kind of reduction on one element type, with the types erased.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "runnel/simd/reduction/indexed_rows.h"
#include "runnel/simd/reduction/reduce.h"
#include "runnel/tensor/data_type.h"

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

// Elements that are computed as they are needed, and never stored as a whole.
struct ElementSource {
  // The most that one call asks for.
  static constexpr int64_t kMaxBytes = 16 << 10;

  // Gives the elements [first, first + count), in `buffer` or anywhere else that stays valid. The
  // buffer has room for just these, and is aligned to an element. Many threads may call at once.
  absl::FunctionRef<const void*(int64_t first, int64_t count, void* buffer)> read;
  // The time that it takes for an element.
  double nanoseconds_each;
};

// Elements are folded into totals, which may be of a wider type, and totals are finished into
// results of the elements' type. simd/reduction/reduce.h gives the arithmetic.
struct Reducer {
  // The most columns that FoldColumns takes. With a group of input rows, their totals stay in L1.
  static constexpr size_t kTile = 512;

  // For a number type (a real one for the extremes) or bool, but not half or bfloat16.
  static Reducer For(ReductionKind kind, DataType type);

  // A flat array of elements or of totals. If there is a source, it stands for `data`.
  struct Input {
    const void* data;
    const ElementSource* source = nullptr;
    bool holds_totals = false;
  };
  // A matrix within such an array, whose rows are `stride` apart.
  struct Block {
    size_t first;
    size_t rows;
    size_t width;  // At most kTile.
    size_t stride;
  };

  // `count` dense matrices of `length` x `width`, one after the other.
  struct Slabs {
    size_t count;
    size_t length;
    size_t width;
  };

  // Writes the total of each column of each slab, at most kTile in all. It takes only slabs that
  // are small or have one column. With a source, a slab must fit one call of it.
  bool TakesSlabs(const Input& input, size_t length, size_t width) const;
  void FoldSlabs(const Input& input, size_t first, Slabs slabs, void* totals) const;
  // Writes the total of each column. A block whose stride is 1 counts as a slab.
  void FoldColumns(const Input& input, const Block& block, void* totals) const;

  // Writes the results of `count` totals, each of `terms` elements.
  void Finish(const void* totals, void* results, size_t count, int64_t terms) const {
    if (quotients == nullptr) return finish(totals, results, count, terms);
    quotients(static_cast<const double*>(totals),
              divisor == 0 ? static_cast<double>(terms) : divisor, results, count);
  }

  size_t BytesOf(const Input& input) const {
    return input.holds_totals ? total_bytes : element_bytes;
  }
  const simd::FoldLoops& LoopsOf(const Input& input) const {
    return input.holds_totals ? totals : elements;
  }

  simd::FoldLoops elements;
  simd::FoldLoops totals;
  // For sums, products and extremes.
  simd::ScatterLoop scatter;
  size_t element_bytes;
  size_t total_bytes;
  // Whether Finish would only copy the totals.
  bool totals_are_results;

  // Finish divides floating-point sums, by the number of terms if `divisor` is 0. It has a loop of
  // its own for all else.
  simd::QuotientLoop quotients;
  double divisor;
  void (*finish)(const void* totals, void* results, size_t count, int64_t terms);
};

// Room for Reducer::kTile totals of any type.
struct alignas(64) TotalsTile {
  std::byte bytes[Reducer::kTile * 2 * sizeof(double)];
};

}  // namespace runnel::internal
