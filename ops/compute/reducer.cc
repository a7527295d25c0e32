#include "runnel/ops/compute/reducer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runnel/ops/compute/fold.h"
#include "runnel/simd/reduction/short_runs.h"

namespace runnel::internal {
namespace {

using enum ReductionKind;

// The loops of simd::FoldLoops and simd::ScatterLoop, for complex elements of type T.
template <typename F, typename T>
struct ComplexLoops {
  using Total = typename F::Total;

  static void Runs(const void* input, void* output, size_t rows, size_t length) {
    const T* run = static_cast<const T*>(input);
    for (size_t r = 0; r < rows; ++r, run += length) {
      Total total = F::kIdentity;
      size_t i = 0;
      for (; i + 4 <= length; i += 4) {
        total = F::Combine(total, F::Combine(F::Combine(F::Term(run[i]), F::Term(run[i + 1])),
                                             F::Combine(F::Term(run[i + 2]), F::Term(run[i + 3]))));
      }
      for (; i < length; ++i) total = F::Combine(total, F::Term(run[i]));
      static_cast<Total*>(output)[r] = total;
    }
  }

  static void AddRow(const T* row, Total* totals, size_t width) {
    for (size_t c = 0; c < width; ++c) totals[c] = F::Combine(totals[c], F::Term(row[c]));
  }

  static void Columns(const void* input, void* output, size_t rows, size_t width, size_t stride,
                      bool resumes) {
    auto* totals = static_cast<Total*>(output);
    if (!resumes) std::fill_n(totals, width, F::kIdentity);
    for (size_t r = 0; r < rows; ++r)
      AddRow(static_cast<const T*>(input) + r * stride, totals, width);
  }

  static void Scatter(const void* input, simd::RowPairs pairs, size_t width, size_t stride,
                      void* totals) {
    for (size_t i = 0; i < pairs.count; ++i) {
      AddRow(static_cast<const T*>(input) + pairs.from[i] * stride,
             static_cast<Total*>(totals) + pairs.to[i] * stride, width);
    }
  }
};

template <ReductionKind kKind, typename T, typename Total>
T Result(Total total, int64_t terms) {
  constexpr bool kIsInteger = std::is_integral_v<T>;
  if constexpr (kKind == kMean && kIsInteger) {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<T>(static_cast<Wide>(total) / std::max<Wide>(terms, 1));
  } else if constexpr (kKind == kMean) {
    return static_cast<T>(total / static_cast<double>(terms));
  } else if constexpr (kKind == kNorm && kIsInteger) {
    // The sum wraps in T, and a sum that has wrapped below zero has the root 0.
    return static_cast<T>(std::sqrt(std::max<double>(static_cast<T>(total), 0)));
  } else if constexpr (kKind == kNorm) {
    return static_cast<T>(std::sqrt(std::real(total)));
  } else {
    return static_cast<T>(total);
  }
}

template <ReductionKind kKind, typename T, typename Total>
void FinishAll(const void* totals, void* results, size_t count, int64_t terms) {
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(results)[i] = Result<kKind, T>(static_cast<const Total*>(totals)[i], terms);
  }
}

template <typename T>
void TakeRoots(const void* totals, void* results, size_t count, int64_t /*terms*/) {
  simd::RootLoopFor(simd::kLaneOf<T>)(static_cast<const double*>(totals), results, count);
}

template <size_t kBytes>
void CopyTotals(const void* totals, void* results, size_t count, int64_t /*terms*/) {
  std::memcpy(results, totals, count * kBytes);
}

template <ReductionKind kKind, Fold kFold, typename T>
Reducer ComplexReducer() {
  using F = ComplexFolding<kFold, T>;
  using Total = typename F::Total;
  using Elements = ComplexLoops<F, T>;
  using Totals =
      ComplexLoops<ComplexFolding<simd::IsSum(kFold) ? Fold::kSum : kFold, Total>, Total>;
  return {.elements = {&Elements::Runs, &Elements::Columns},
          .totals = {&Totals::Runs, &Totals::Columns},
          .scatter = &Elements::Scatter,
          .element_bytes = sizeof(T),
          .total_bytes = sizeof(Total),
          .finish = &FinishAll<kKind, T, Total>};
}

template <ReductionKind kKind, Fold kFold, typename Types = RealTypes>
Reducer ReducerFor(DataType type) {
  if constexpr (kKind == kSum || kKind == kMean || kKind == kProduct || kKind == kNorm) {
    if (type == DT_COMPLEX64) return ComplexReducer<kKind, kFold, complex64>();
    if (type == DT_COMPLEX128) return ComplexReducer<kKind, kFold, complex128>();
  }
  Reducer reducer = {};
  const simd::Lane total = ForType(Types(), type, [&]<typename T>() {
    using Total = simd::FoldTotal<kFold, T>;
    if constexpr (std::is_floating_point_v<T> && kKind == kNorm) {
      reducer.finish = &TakeRoots<T>;
    } else if constexpr (std::is_floating_point_v<T> && simd::IsSum(kFold)) {
      reducer.quotients = simd::QuotientLoopFor(simd::kLaneOf<T>);
      reducer.divisor = kKind == kSum ? 1 : kKind == kHalfSumOfSquares ? 2 : 0;
    } else if constexpr (kKind == kMean || kKind == kNorm) {
      reducer.finish = &FinishAll<kKind, T, Total>;
    } else {
      reducer.finish = &CopyTotals<sizeof(T)>;
    }
    return simd::kLaneOf<Total>;
  });
  const simd::Lane element = RealLaneOf(type);
  reducer.elements = simd::FoldLoopsFor(kFold, element);
  reducer.totals = simd::FoldLoopsFor(simd::IsSum(kFold) ? Fold::kSum : kFold, total);
  reducer.scatter = simd::ScatterLoopFor(kFold, element);
  reducer.element_bytes = simd::SizeOf(element);
  reducer.total_bytes = simd::SizeOf(total);
  reducer.totals_are_results =
      simd::SizeOf(total) == simd::SizeOf(element) && (kKind == kSum || !simd::IsSum(kFold));
  return reducer;
}

// Bools are folded as bytes, and the minimum of no bytes is 255.
void FinishConjunction(const void* totals, void* results, size_t count, int64_t terms) {
  std::memcpy(results, totals, count);
  if (terms == 0) std::memset(results, true, count);
}

Reducer AllReducer() {
  Reducer reducer = ReducerFor<kMin, Fold::kMin>(DT_UINT8);
  reducer.finish = &FinishConjunction;
  reducer.totals_are_results = false;
  return reducer;
}

// Whole groups of rows at a time, so that the bits are those that the loop gives on all the rows.
[[gnu::noinline]] void FoldColumnsOf(const ElementSource& source, const Reducer& reducer,
                                     const Reducer::Block& block, void* totals) {
  constexpr size_t kGroup = simd::kFoldGroup;
  constexpr size_t kMaxBytes = ElementSource::kMaxBytes;
  alignas(64) std::byte buffer[std::max(kMaxBytes, kGroup * Reducer::kTile * sizeof(complex128))];
  const size_t row_bytes = block.width * reducer.element_bytes;
  const size_t rows_at_once = std::max(kGroup, kMaxBytes / row_bytes / kGroup * kGroup);
  const size_t rows_in_call = block.width == block.stride ? kMaxBytes / row_bytes : 1;
  for (size_t first = 0; first < block.rows; first += rows_at_once) {
    const size_t rows = std::min(rows_at_once, block.rows - first);
    const void* data = buffer;
    for (size_t r = 0; r < rows; r += rows_in_call) {
      const size_t count = std::min(rows_in_call, rows - r);
      std::byte* const place = buffer + r * row_bytes;
      const void* given =
          source.read(block.first + (first + r) * block.stride, count * block.width, place);
      if (count == rows) {
        data = given;
      } else if (given != place) {
        std::memcpy(place, given, count * row_bytes);
      }
    }
    reducer.elements.more_columns(data, totals, rows, block.width, block.width, first > 0);
  }
}

// Slabs so small that a lane had better hold a whole one.
[[gnu::noinline]] void FoldSmallSlabs(const Reducer& reducer, const simd::FoldLoops& loops,
                                      size_t bytes, const void* data, Reducer::Slabs slabs,
                                      std::byte* totals) {
  simd::ForEachRunBlock(
      data, slabs.count, slabs.length * slabs.width, bytes, [&](const simd::RunBlock& block) {
        TotalsTile tile;
        for (size_t c = 0; c < slabs.width; ++c) {
          loops.columns(static_cast<const std::byte*>(block.columns) + c * block.stride * bytes,
                        tile.bytes + c * block.count * reducer.total_bytes, slabs.length,
                        block.count, slabs.width * block.stride);
        }
        simd::TransposeMatrix(reducer.total_bytes, slabs.width, block.count, tile.bytes,
                              block.count, totals + block.first * slabs.width * reducer.total_bytes,
                              slabs.width);
      });
}

void FoldStoredSlabs(const Reducer& reducer, const Reducer::Input& input, const void* data,
                     Reducer::Slabs slabs, void* totals) {
  const simd::FoldLoops& loops = reducer.LoopsOf(input);
  if (slabs.width == 1) return loops.runs(data, totals, slabs.count, slabs.length);
  FoldSmallSlabs(reducer, loops, reducer.BytesOf(input), data, slabs,
                 static_cast<std::byte*>(totals));
}

[[gnu::noinline]] void FoldSlabsOfSource(const Reducer& reducer, const Reducer::Input& input,
                                         size_t first, Reducer::Slabs slabs, std::byte* totals) {
  alignas(64) std::byte buffer[ElementSource::kMaxBytes];
  const size_t size = slabs.length * slabs.width;
  const size_t in_call = sizeof(buffer) / (size * reducer.element_bytes);
  for (size_t i = 0; i < slabs.count; i += in_call) {
    const size_t count = std::min(in_call, slabs.count - i);
    FoldStoredSlabs(reducer, input, input.source->read(first + i * size, count * size, buffer),
                    {count, slabs.length, slabs.width},
                    totals + i * slabs.width * reducer.total_bytes);
  }
}

void FoldPlainColumns(const Reducer& reducer, const Reducer::Input& input,
                      const Reducer::Block& block, void* totals) {
  if (input.source && block.rows > 0) return FoldColumnsOf(*input.source, reducer, block, totals);
  const size_t offset = input.source ? 0 : block.first * reducer.BytesOf(input);
  reducer.LoopsOf(input).columns(static_cast<const std::byte*>(input.data) + offset, totals,
                                 block.rows, block.width, block.stride);
}

// Rows too narrow for vectors are laid side by side, so many to a row that vectors fill.
[[gnu::noinline]] void FoldAbreast(const Reducer& reducer, const Reducer::Input& input,
                                   const Reducer::Block& block, size_t abreast, void* totals) {
  const size_t wide = abreast * block.width;
  const size_t wide_rows = block.rows / abreast;
  TotalsTile tile;
  FoldPlainColumns(reducer, input, {block.first, wide_rows, wide, wide}, tile.bytes);
  FoldPlainColumns(reducer, input,
                   {block.first + wide_rows * wide, block.rows % abreast, block.width, block.width},
                   tile.bytes + wide * reducer.total_bytes);
  reducer.totals.columns(tile.bytes, totals, abreast + 1, block.width, block.width);
}

}  // namespace

Reducer Reducer::For(ReductionKind kind, DataType type) {
  switch (kind) {
    case kSum:
      return ReducerFor<kSum, Fold::kSum>(type);
    case kMean:
      return ReducerFor<kMean, Fold::kWideSum>(type);
    case kProduct:
      return ReducerFor<kProduct, Fold::kProduct>(type);
    case kMax:
      return ReducerFor<kMax, Fold::kMax>(type == DT_BOOL ? DT_UINT8 : type);
    case kMin:
      return type == DT_BOOL ? AllReducer() : ReducerFor<kMin, Fold::kMin>(type);
    case kNorm:
      return ReducerFor<kNorm, Fold::kSumOfSquares>(type);
    case kMeanSquare:
      return ReducerFor<kMeanSquare, Fold::kSumOfSquares, FloatTypes>(type);
    case kHalfSumOfSquares:
      return ReducerFor<kHalfSumOfSquares, Fold::kSumOfSquares, FloatTypes>(type);
  }
  return {};
}

bool Reducer::TakesSlabs(const Input& input, size_t length, size_t width) const {
  // Wider rows fill vectors as they are.
  constexpr size_t kNarrow = 15;
  return width == 1 || (width <= kNarrow && total_bytes <= sizeof(double) && length > 0 &&
                        length * width * BytesOf(input) <= simd::kMaxShortRunBytes);
}

void Reducer::FoldSlabs(const Input& input, size_t first, Slabs slabs, void* output) const {
  if (input.source && slabs.length > 0)
    return FoldSlabsOfSource(*this, input, first, slabs, static_cast<std::byte*>(output));
  FoldStoredSlabs(*this, input, static_cast<const std::byte*>(input.data) + first * BytesOf(input),
                  slabs, output);
}

void Reducer::FoldColumns(const Input& input, const Block& block, void* output) const {
  if (block.stride == 1) return FoldSlabs(input, block.first, {1, block.rows, 1}, output);
  constexpr size_t kAbreast = 32;
  if (block.stride * (kAbreast + 1) <= kTile && block.width == block.stride &&
      block.rows >= 4 * kAbreast) {
    return FoldAbreast(*this, input, block, kAbreast, output);
  }
  FoldPlainColumns(*this, input, block, output);
}

}  // namespace runnel::internal
