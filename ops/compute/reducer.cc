#include "runnel/ops/compute/reducer.h"

#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

template <typename F>
void FoldRuns(const void* input, void* output, size_t rows, size_t length) {
  const auto* run = static_cast<const typename F::Element*>(input);
  for (size_t r = 0; r < rows; ++r, run += length) {
    typename F::Total total = F::Identity();
    size_t i = 0;
    for (; i + 4 <= length; i += 4) {
      total = F::Combine(total, F::Combine(F::Combine(F::Term(run[i]), F::Term(run[i + 1])),
                                           F::Combine(F::Term(run[i + 2]), F::Term(run[i + 3]))));
    }
    for (; i < length; ++i) total = F::Combine(total, F::Term(run[i]));
    static_cast<typename F::Total*>(output)[r] = total;
  }
}

template <typename F>
[[gnu::always_inline]] inline void AddRow(const typename F::Element* row, typename F::Total* totals,
                                          size_t width) {
  for (size_t c = 0; c < width; ++c) totals[c] = F::Combine(totals[c], F::Term(row[c]));
}

template <typename F>
void FoldColumns(const void* input, void* output, size_t rows, size_t width, size_t stride) {
  auto* totals = static_cast<typename F::Total*>(output);
  for (size_t c = 0; c < width; ++c) totals[c] = F::Identity();
  for (size_t r = 0; r < rows; ++r) {
    AddRow<F>(static_cast<const typename F::Element*>(input) + r * stride, totals, width);
  }
}

template <typename F>
void Scatter(const void* input, IntegerView ids, int64_t rows, int64_t width, int64_t begin,
             int64_t end, void* totals) {
  for (const auto [column, columns] : Pieces(width, 1)) {
    for (const auto [first, count] :
         Pieces(rows, kStepNanoseconds + static_cast<double>(columns))) {
      for (int64_t r = first; r < first + count; ++r) {
        const int64_t id = ids[r];
        if (id < begin || id >= end) continue;
        AddRow<F>(static_cast<const typename F::Element*>(input) + r * width + column,
                  static_cast<typename F::Total*>(totals) + id * width + column, columns);
      }
    }
  }
}

template <ReductionKind kKind, typename T, typename Total>
T Result(Total total, int64_t terms) {
  constexpr bool kIsInteger = std::is_integral_v<T>;
  if constexpr (kKind == ReductionKind::kMean && kIsInteger) {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<T>(static_cast<Wide>(total) / std::max<Wide>(terms, 1));
  } else if constexpr (kKind == ReductionKind::kMean || kKind == ReductionKind::kMeanSquare) {
    return static_cast<T>(total / static_cast<double>(terms));
  } else if constexpr (kKind == ReductionKind::kNorm && kIsInteger) {
    // The sum wraps in T, and a sum that has wrapped below zero has the root 0.
    return static_cast<T>(std::sqrt(std::max<double>(static_cast<T>(total), 0)));
  } else if constexpr (kKind == ReductionKind::kNorm) {
    return static_cast<T>(std::sqrt(std::real(total)));
  } else if constexpr (kKind == ReductionKind::kHalfSumOfSquares) {
    return static_cast<T>(total / 2);
  } else {
    return static_cast<T>(total);
  }
}

template <ReductionKind kKind, typename T, typename Total>
void Finish(const void* totals, void* results, size_t count, int64_t terms) {
  const auto* from = static_cast<const Total*>(totals);
  T* to = static_cast<T*>(results);
  size_t i = 0;
  if constexpr (std::is_same_v<T, float>) {
    // At -O2 the compiler vectorises only loops of a known length.
    for (; i + 4 <= count; i += 4) {
      for (size_t j = 0; j < 4; ++j) to[i + j] = Result<kKind, T>(from[i + j], terms);
    }
  }
  for (; i < count; ++i) to[i] = Result<kKind, T>(from[i], terms);
}

template <Fold kFold, typename T>
simd::FoldLoops LoopsFor() {
  if constexpr (std::is_same_v<T, float>) {
    return simd::FloatFoldLoops(kFold);
  } else {
    return {&FoldRuns<Folding<kFold, T>>, &FoldColumns<Folding<kFold, T>>};
  }
}

template <ReductionKind kKind, Fold kFold, typename Types>
Reducer ReducerFor(Types types, DataType type) {
  return ForType(types, type, []<typename T>() {
    using F = Folding<kFold, T>;
    using Total = typename F::Total;
    Reducer reducer{.elements = LoopsFor<kFold, T>(),
                    .totals = LoopsFor<F::kIsSum ? Fold::kSum : kFold, Total>(),
                    .finish = &Finish<kKind, T, Total>,
                    .element_bytes = sizeof(T),
                    .total_bytes = sizeof(Total)};
    if constexpr (kFold != Fold::kSumOfSquares) reducer.scatter = &Scatter<F>;
    return reducer;
  });
}

}  // namespace

Reducer Reducer::For(ReductionKind kind, DataType type) {
  using enum ReductionKind;
  switch (kind) {
    case kSum:
      return ReducerFor<kSum, Fold::kSum>(NumberTypes(), type);
    case kMean:
      return ReducerFor<kMean, Fold::kSum>(NumberTypes(), type);
    case kProduct:
      return ReducerFor<kProduct, Fold::kProduct>(NumberTypes(), type);
    case kMax:
      return ReducerFor<kMax, Fold::kMax>(RealTypes::With<bool>(), type);
    case kMin:
      return ReducerFor<kMin, Fold::kMin>(RealTypes::With<bool>(), type);
    case kNorm:
      return ReducerFor<kNorm, Fold::kSumOfSquares>(NumberTypes(), type);
    case kMeanSquare:
      return ReducerFor<kMeanSquare, Fold::kSumOfSquares>(FloatTypes(), type);
    case kHalfSumOfSquares:
      return ReducerFor<kHalfSumOfSquares, Fold::kSumOfSquares>(FloatTypes(), type);
  }
  return {};
}

void Reducer::FoldColumns(const Block& block, void* output) const {
  const simd::FoldLoops& loops = block.holds_totals ? totals : elements;
  if (block.stride == 1) return loops.runs(block.data, output, 1, block.rows);

  // Rows too narrow for vectors are laid side by side, this many to a row that vectors fill.
  constexpr size_t kAbreast = 32;
  if (block.stride * (kAbreast + 1) > kTile || block.width < block.stride ||
      block.rows < 4 * kAbreast) {
    return loops.columns(block.data, output, block.rows, block.width, block.stride);
  }
  const size_t wide = kAbreast * block.width;
  const size_t wide_rows = block.rows / kAbreast;
  const auto* rest = static_cast<const std::byte*>(block.data) +
                     wide_rows * wide * (block.holds_totals ? total_bytes : element_bytes);
  TotalsTile tile;
  loops.columns(block.data, tile.bytes, wide_rows, wide, wide);
  loops.columns(rest, tile.bytes + wide * total_bytes, block.rows % kAbreast, block.width,
                block.width);
  totals.columns(tile.bytes, output, kAbreast + 1, block.width, block.width);
}

}  // namespace runnel::internal
