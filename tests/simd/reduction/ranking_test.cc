#include "runnel/simd/reduction/ranking.h"

#include <cmath>

#include "tests/simd/number_types.h"

namespace runnel::internal::simd {
namespace {

// Numbers with many ties, and with the lowest and highest of their type, and NaN where it has one.
template <typename T>
std::vector<T> AwkwardNumbers(size_t count) {
  std::vector<T> x = RandomNumbers<T>(count);
  std::mt19937 engine(count);
  for (size_t i = 0; i < count; ++i) {
    const unsigned kind = engine() % 64;
    if (kind < 2) x[i] = FoldIdentity<T>(kind == 0 ? Fold::kMax : Fold::kMin);
    if (kind >= 56) x[i] = std::numeric_limits<T>::quiet_NaN();
    if (kind / 16 == 1) x[i] = x[i / 2 + i / 3];
  }
  return x;
}

template <typename T>
int32_t FirstExtreme(Fold fold, const T* x, size_t count, size_t stride) {
  T best = FoldIdentity<T>(fold);
  size_t position = 0;
  for (size_t i = 0; i < count; ++i) {
    if (fold == Fold::kMax ? x[i * stride] > best : x[i * stride] < best)
      best = x[(position = i) * stride];
  }
  return static_cast<int32_t>(position);
}

template <typename T>
void ExpectFirstExtremes(Fold fold, const std::vector<T>& x, size_t rows, size_t columns) {
  const ArgExtremeLoops loops = ArgExtremeLoopsFor(fold, kLaneOf<T>);
  std::vector<int32_t> by_row(rows), by_column(columns);
  loops.runs(x.data(), rows, columns, by_row.data());
  loops.columns(x.data(), rows, columns, columns, by_column.data());
  for (size_t r = 0; r < rows; ++r)
    ASSERT_EQ(by_row[r], FirstExtreme(fold, &x[r * columns], columns, 1)) << columns;
  for (size_t c = 0; c < columns; ++c)
    ASSERT_EQ(by_column[c], FirstExtreme(fold, &x[c], rows, columns)) << columns;
}

TEST(ArgExtremeTest, FindsTheFirstExtremeAndPassesOverNan) {
  ForEachTargetAndType([]<typename T>() {
    for (const size_t columns : {1, 2, 3, 5, 15, 16, 17, 63, 64, 65, 300}) {
      for (const Fold fold : {Fold::kMax, Fold::kMin}) {
        for (const size_t rows : {1, 69})
          ExpectFirstExtremes(fold, AwkwardNumbers<T>(rows * columns), rows, columns);
        std::vector<T> nothing(2 * columns, std::numeric_limits<T>::quiet_NaN());
        nothing.back() = FoldIdentity<T>(fold);
        ExpectFirstExtremes(fold, nothing, 2, columns);
      }
    }
  });
}

TEST(BarTest, ListsWhatPassesAndEveryNan) {
  ForEachTargetAndType([]<typename T>() {
    const std::vector<T> x = AwkwardNumbers<T>(150);
    for (size_t bar = 0; bar < 30; ++bar) {
      for (const bool or_equal : {false, true}) {
        std::vector<int32_t> got(x.size()), wanted;
        for (int32_t i = 0; i < std::ssize(x); ++i) {
          if (or_equal ? !(x[i] < x[bar]) : !(x[i] <= x[bar])) wanted.push_back(i);
        }
        got.resize(BarLoopFor(kLaneOf<T>)(x.data(), x.size(), &x[bar], or_equal, got.data()));
        ASSERT_EQ(got, wanted);
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
