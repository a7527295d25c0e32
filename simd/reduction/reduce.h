// Folding many numbers into few: sums, products and extremes along either axis of a matrix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

// Integers wrap around in their own width, except that kWideSum adds them in 64 bits. For other
// types it is kSum. An extreme is NaN if any element is.
enum class Fold { kSum, kWideSum, kSumOfSquares, kProduct, kMax, kMin };

constexpr bool IsExtreme(Fold fold) { return fold == Fold::kMax || fold == Fold::kMin; }
constexpr bool IsSum(Fold fold) { return !IsExtreme(fold) && fold != Fold::kProduct; }

// The type of a fold's results. Floats are summed into doubles: only groups of up to kFoldGroup
// terms are added in single precision, so the error does not grow with the length.
template <Fold kFold, typename T>
using FoldTotal =
    std::conditional_t<std::is_floating_point_v<T>, std::conditional_t<IsSum(kFold), double, T>,
                       std::conditional_t<kFold == Fold::kWideSum, uint64_t,
                                          std::conditional_t<IsExtreme(kFold), T, Wrapping<T>>>>;

// A group spreads the cost of widening, and eight streams are as many as the prefetchers follow
// well.
inline constexpr size_t kFoldGroup = 8;

// The fold of nothing.
template <typename Total>
constexpr Total FoldIdentity(Fold fold) {
  using Limits = std::numeric_limits<Total>;
  if (!IsExtreme(fold)) return fold == Fold::kProduct;
  if constexpr (Limits::has_infinity)
    return fold == Fold::kMax ? -Limits::infinity() : Limits::infinity();
  return fold == Fold::kMax ? Limits::lowest() : Limits::max();
}

// Each total depends on its own elements alone, whatever else the call folds.
struct FoldLoops {
  // output[c] is the fold of input[r * stride + c] over all rows r, for each c below `width`.
  void columns(const void* input, void* output, size_t rows, size_t width, size_t stride) const {
    more_columns(input, output, rows, width, stride, /*resumes=*/false);
  }

  // output[r] is the fold of the `length` elements from input[r * length] on.
  void (*runs)(const void* input, void* output, size_t rows, size_t length);
  // As `columns`, but if it `resumes`, it goes on from the totals that `output` holds. Rows that
  // come in multiples of kFoldGroup give the same bits as if they came at once.
  void (*more_columns)(const void* input, void* output, size_t rows, size_t width, size_t stride,
                       bool resumes);
};

FoldLoops FoldLoopsFor(Fold fold, Lane type);
inline FoldLoops FloatFoldLoops(Fold fold) { return FoldLoopsFor(fold, kLaneOf<float>); }

// results[i] = totals[i] / divisor, where the results are floats or doubles.
using QuotientLoop = void (*)(const double* totals, double divisor, void* results, size_t count);
QuotientLoop QuotientLoopFor(Lane results);

// The same for the square roots of the totals.
using RootLoop = void (*)(const double* totals, void* results, size_t count);
RootLoop RootLoopFor(Lane results);

}  // namespace runnel::internal::simd
