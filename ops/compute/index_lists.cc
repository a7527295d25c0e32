#include "runnel/ops/compute/index_lists.h"

#include <algorithm>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

using ListTypes = IndexTypes::With<int16_t>;

template <typename T>
T LargestOf(const T* values, int64_t count) {
  const auto fold = simd::FoldLoopsFor(simd::Fold::kMax, simd::kLaneOf<T>).runs;
  T largest = std::numeric_limits<T>::lowest();
  for (const auto [at, size] : Pieces(count, kPickNanoseconds)) {
    T part;
    fold(values + at, &part, 1, size);
    largest = std::max(largest, part);
  }
  return largest;
}

template <typename T>
int64_t FindUnsorted(const T* values, int64_t count) {
  // A loop of this fixed length is vectorised.
  constexpr int64_t kGroup = 64;
  using Word = std::make_unsigned_t<T>;
  if (count == 0 || values[0] < 0) return 0;
  int64_t i = 1;
  for (; i + kGroup <= count; i += kGroup) {
    // The difference of two numbers that are not negative cannot overflow.
    Word signs = 0;
    for (int64_t j = 0; j < kGroup; ++j) {
      const auto value = static_cast<Word>(values[i + j]);
      signs |= value | static_cast<Word>(value - static_cast<Word>(values[i + j - 1]));
    }
    if (static_cast<T>(signs) < 0) break;
    NoteWork(kGroup * kPickNanoseconds);
  }
  while (i < count && values[i] >= values[i - 1]) ++i;
  return i;
}

template <typename T>
size_t PickPairs(const void* data, int64_t first, int64_t end, int64_t step, simd::IndexRange own,
                 int64_t* from, int64_t* to) {
  const T* values = static_cast<const T*>(data);
  size_t count = 0;
#pragma GCC unroll 4
  for (int64_t i = first; i < end; ++i) {
    const int64_t index = values[i * step];
    from[count] = i;
    to[count] = index;
    count += static_cast<size_t>(index) - own.begin < own.size();
  }
  return count;
}

}  // namespace

int64_t IndexList::Largest() const {
  return ForType(ListTypes(), type, [&]<typename T>() -> int64_t {
    return LargestOf(static_cast<const T*>(data), count);
  });
}

std::array<int64_t, 2> IndexList::LargestOfPairs() const {
  return ForType(ListTypes(), type, [&]<typename T>() {
    // The pairs are laid side by side, to make rows that vectors fill.
    constexpr int64_t kWidth = 64;
    using Word = std::make_unsigned_t<T>;
    const simd::FoldLoops folds = simd::FoldLoopsFor(simd::Fold::kMax, simd::kLaneOf<Word>);
    const Word* words = static_cast<const Word*>(data);
    Word wide[kWidth] = {};
    for (const auto [row, rows] : Pieces(count / kWidth, kWidth * kPickNanoseconds)) {
      folds.more_columns(words + row * kWidth, wide, rows, kWidth, kWidth, /*resumes=*/true);
    }
    folds.more_columns(words + count / kWidth * kWidth, wide, 1, count % kWidth, kWidth,
                       /*resumes=*/true);
    Word largest[2];
    folds.columns(wide, largest, kWidth / 2, 2, 2);
    return std::array<int64_t, 2>{static_cast<T>(largest[0]), static_cast<T>(largest[1])};
  });
}

int64_t IndexList::FirstOutside(int64_t limit) const {
  // Taken as unsigned, a negative index is above every other.
  const uint64_t largest = ForType(ListTypes(), type, [&]<typename T>() -> uint64_t {
    return LargestOf(static_cast<const std::make_unsigned_t<T>*>(data), count);
  });
  if (largest < static_cast<uint64_t>(limit) &&
      largest <= static_cast<uint64_t>(LargestIndex(type)))
    return count;
  for (const int64_t i : Watched(count)) {
    if ((*this)[i] < 0 || (*this)[i] >= limit) return i;
  }
  return count;
}

int64_t IndexList::FirstUnsorted() const {
  return ForType(ListTypes(), type,
                 [&]<typename T>() { return FindUnsorted(static_cast<const T*>(data), count); });
}

void IndexList::ForEachIn(simd::IndexRange own, double nanoseconds_each,
                          absl::FunctionRef<void(simd::RowPairs)> visit, int64_t step) const {
  const auto pick = ForType(ListTypes(), type, []<typename T>() { return &PickPairs<T>; });
  int64_t from[kMaxPairs];
  int64_t to[kMaxPairs];
  for (const auto [at, size] : Pieces(count, kPickNanoseconds + nanoseconds_each)) {
    for (int64_t first = at; first < at + size; first += kMaxPairs) {
      visit({from, to,
             pick(data, first, std::min(at + size, first + kMaxPairs), step, own, from, to)});
    }
  }
}

}  // namespace runnel::internal
