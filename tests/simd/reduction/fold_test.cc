// The loops that fold and scan, against plain loops, in every type.

#include <algorithm>
#include <cmath>

#include "runnel/simd/reduction/indexed_rows.h"
#include "runnel/simd/reduction/reduce.h"
#include "runnel/simd/reduction/scan.h"
#include "tests/simd/number_types.h"

namespace runnel::internal::simd {
namespace {

using enum Fold;

// On both sides of the sizes of vectors and of groups.
constexpr size_t kLengths[] = {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 129, 600};

template <Fold kFold, typename T>
FoldTotal<kFold, T> Step(FoldTotal<kFold, T> total, T element) {
  using Total = FoldTotal<kFold, T>;
  const auto x = static_cast<Total>(element);
  if constexpr (kFold == kMax)
    return std::max(total, x);
  else if constexpr (kFold == kMin)
    return std::min(total, x);
  else if constexpr (kFold == kProduct)
    return static_cast<Total>(1u * total * x);
  else
    return static_cast<Total>(total + (kFold == kSumOfSquares ? 1u * x * x : x));
}

// Whether `got` is the fold of `count` elements, to within the documented error.
template <Fold kFold, typename T>
bool IsFoldOf(FoldTotal<kFold, T> got, const T* first, size_t count, size_t stride) {
  auto wanted = FoldIdentity<FoldTotal<kFold, T>>(kFold);
  for (size_t i = 0; i < count; ++i) wanted = Step<kFold>(wanted, first[i * stride]);
  if constexpr (std::is_floating_point_v<T> && !IsExtreme(kFold)) {
    const double roundings = IsSum(kFold) && sizeof(T) == 4 ? kFoldGroup + 1 : 2 * count;
    return std::abs(got - wanted) <= roundings * std::numeric_limits<T>::epsilon() / 2 * wanted;
  }
  return got == wanted;
}

template <Fold kFold, typename T>
void ExpectFoldsMatch(const std::vector<T>& x, size_t rows, size_t columns) {
  SCOPED_TRACE(testing::Message() << "fold " << static_cast<int>(kFold) << ", " << rows << " x "
                                  << columns);
  const FoldLoops loops = FoldLoopsFor(kFold, kLaneOf<T>);
  std::vector<FoldTotal<kFold, T>> totals(rows), resumed(columns);
  loops.runs(x.data(), totals.data(), rows, columns);
  for (size_t r = 0; r < rows; ++r) {
    ASSERT_TRUE(IsFoldOf<kFold>(totals[r], x.data() + r * columns, columns, 1)) << "run " << r;
    loops.runs(x.data() + r * columns, resumed.data(), 1, columns);
    ASSERT_TRUE(resumed[0] == totals[r]) << "run " << r << " alone";
  }
  totals.resize(columns);
  loops.columns(x.data(), totals.data(), rows, columns, columns);
  const size_t first = rows / 2 / kFoldGroup * kFoldGroup;
  loops.columns(x.data(), resumed.data(), first, columns, columns);
  loops.more_columns(x.data() + first * columns, resumed.data(), rows - first, columns, columns,
                     true);
  for (size_t c = 0; c < columns; ++c) {
    ASSERT_TRUE(IsFoldOf<kFold>(totals[c], x.data() + c, rows, columns)) << "column " << c;
    ASSERT_TRUE(resumed[c] == totals[c]) << "column " << c << " in two calls";
  }
}

TEST(FoldTest, MatchesPlainLoopsAlongBothAxes) {
  ForEachTargetAndType([]<typename T>() {
    for (const size_t columns : kLengths) {
      const size_t rows = columns == 3 ? 531 : columns < 64 ? 67 : 19;
      const std::vector<T> x = RandomNumbers<T>(rows * columns);
      ExpectFoldsMatch<kSum>(x, rows, columns);
      ExpectFoldsMatch<kWideSum>(x, rows, columns);
      ExpectFoldsMatch<kSumOfSquares>(x, rows, columns);
      ExpectFoldsMatch<kProduct>(x, rows, columns);
      ExpectFoldsMatch<kMax>(x, rows, columns);
      ExpectFoldsMatch<kMin>(x, rows, columns);
    }
  });
}

template <typename T>
void ExpectExtremesKeepNanAndInfinity(Fold fold) {
  const FoldLoops loops = FoldLoopsFor(fold, kLaneOf<T>);
  T totals[17];
  for (size_t at = 0; at < 9 * 17; ++at) {
    std::vector<T> x(9 * 17, FoldIdentity<T>(fold));
    loops.runs(x.data(), totals, 1, at + 1);
    ASSERT_EQ(totals[0], x[0]);
    x[at] = NAN;
    loops.runs(x.data(), totals, 1, x.size());
    ASSERT_TRUE(std::isnan(totals[0])) << at;
    loops.columns(x.data(), totals, 9, 17, 17);
    for (size_t c = 0; c < 17; ++c) ASSERT_EQ(std::isnan(totals[c]), c == at % 17) << at;
  }
}

TEST(FoldTest, ExtremesKeepANanWhereverItIsAndInfinitiesAlone) {
  ForEachTarget([] {
    for (const Fold fold : {kMax, kMin}) {
      ExpectExtremesKeepNanAndInfinity<float>(fold);
      ExpectExtremesKeepNanAndInfinity<double>(fold);
    }
  });
}

template <Fold kFold, typename T>
void ExpectScanMatches(int64_t rows, int64_t width, bool exclusive, bool reverse) {
  using Total = FoldTotal<kFold, T>;
  std::vector<T> x = RandomNumbers<T>(rows * width), wanted = x;
  std::vector<Total> totals(width, FoldIdentity<Total>(kFold)), running = totals;
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < width; ++c) {
      T& element = wanted[(reverse ? rows - 1 - r : r) * width + c];
      const Total next = Step<kFold>(totals[c], element);
      element = static_cast<T>(exclusive ? totals[c] : next);
      totals[c] = next;
    }
  }
  T* const first = x.data() + (reverse ? (rows - 1) * width : 0);
  ScanLoopFor(kFold, kLaneOf<T>)({first, first, rows, width, reverse ? -width : width, exclusive},
                                 running.data());
  EXPECT_TRUE(x == wanted && running == totals) << "width " << width;
}

TEST(ScanLoopTest, GivesThePlainLoopsBitsInPlace) {
  ForEachTargetAndType([]<typename T>() {
    for (const int64_t width : {1, 7, 16, 67, 261}) {
      const int64_t rows = width < 20 ? 70 : 11;
      ExpectScanMatches<kSum, T>(rows, width, false, false);
      ExpectScanMatches<kSum, T>(rows, width, true, true);
      ExpectScanMatches<kProduct, T>(rows, width, false, true);
    }
  });
}

constexpr int64_t kFrom[] = {0, 3, 3, 1, 2, 0, 1, 2, 3, 0, 2};
constexpr int64_t kTo[] = {1, 1, 0, 2, 1, 1, 0, 0, 2, 1, 2};
constexpr RowPairs kPairs = {kFrom, kTo, std::size(kFrom)};

template <Fold kFold, typename T>
void ExpectScatterMatches(size_t width) {
  using Total = FoldTotal<kFold, T>;
  const size_t stride = width + 1;
  const std::vector<T> x = RandomNumbers<T>(4 * stride);
  std::vector<Total> totals(3 * stride, FoldIdentity<Total>(kFold)), wanted = totals;
  for (size_t i = 0; i < kPairs.count; ++i) {
    for (size_t c = 0; c < width; ++c) {
      wanted[kTo[i] * stride + c] =
          Step<kFold>(wanted[kTo[i] * stride + c], x[kFrom[i] * stride + c]);
    }
  }
  ScatterLoopFor(kFold, kLaneOf<T>)(x.data(), kPairs, width, stride, totals.data());
  EXPECT_TRUE(totals == wanted) << "width " << width;
}

TEST(IndexedRowsTest, ScattersGiveThePlainLoopsBits) {
  ForEachTargetAndType([]<typename T>() {
    for (const size_t width : kLengths) {
      ExpectScatterMatches<kSum, T>(width);
      ExpectScatterMatches<kProduct, T>(width);
      ExpectScatterMatches<kMax, T>(width);
      ExpectScatterMatches<kMin, T>(width);
    }
  });
}

template <typename T>
void ExpectRowSumsMatch(size_t width) {
  const RowSumLoops loops = RowSumLoopsFor(kLaneOf<T>);
  const std::vector<T> x = RandomNumbers<T>(4 * width), scales = RandomNumbers<T>(kPairs.count);
  std::vector<T> sums(3 * width), wanted = sums, listed;
  for (size_t i = 0; i < kPairs.count; ++i) {
    for (size_t c = 0; c < width; ++c) {
      listed.push_back(x[kFrom[i] * width + c]);
      wanted[kTo[i] * width + c] += scales[i] * listed.back();
    }
  }
  loops.add_scaled(x.data(), scales.data(), kPairs, width, width, sums.data());
  EXPECT_TRUE(sums == wanted) << "width " << width;

  std::vector<FoldTotal<kSum, T>> totals(width, 7);
  loops.add_listed(x.data(), kFrom, 9, width, width, totals.data(), false);
  loops.add_listed(x.data(), kFrom + 9, kPairs.count - 9, width, width, totals.data(), true);
  for (size_t c = 0; c < width; ++c) {
    ASSERT_TRUE(IsFoldOf<kSum>(totals[c], &listed[c], kPairs.count, width)) << c << " of " << width;
  }
}

TEST(IndexedRowsTest, AddsScaledAndListedRows) {
  ForEachTarget([] {
    for (const size_t width : kLengths) {
      ExpectRowSumsMatch<float>(width);
      ExpectRowSumsMatch<double>(width);
      ExpectRowSumsMatch<uint32_t>(width);
      ExpectRowSumsMatch<uint64_t>(width);
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
