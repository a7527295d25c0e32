// The loops that fold, pool and normalise, against naive references in double precision.

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/reduction/normalize.h"
#include "runnel/simd/reduction/reduce.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
// On both sides of the sizes of vectors, of bundles and of blocks.
constexpr size_t kLengths[] = {1, 2, 7, 8, 9, 15, 16, 17, 32, 33, 63, 64, 65, 129, 600, 1100};

std::vector<float> Random(size_t count, float low, float high) {
  std::mt19937 engine(count);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(low, high)(engine);
  return values;
}

double NaiveFold(Fold fold, const float* first, size_t count, size_t stride) {
  double total = fold == Fold::kMax   ? -kInfinity
                 : fold == Fold::kMin ? kInfinity
                                      : fold == Fold::kProduct;
  for (size_t i = 0; i < count; ++i) {
    const double x = first[i * stride];
    if (fold == Fold::kSum) total += x;
    if (fold == Fold::kSumOfSquares) total += x * x;
    if (fold == Fold::kProduct) total *= x;
    if (fold == Fold::kMax) total = std::max(total, x);
    if (fold == Fold::kMin) total = std::min(total, x);
  }
  return total;
}

template <typename Total>
void ExpectFoldsMatch(Fold fold, size_t rows, size_t columns, double tolerance) {
  const std::vector<float> x = Random(rows * columns, 0.9, 1.1);
  std::vector<Total> totals(rows);
  FloatFoldLoops(fold).runs(x.data(), totals.data(), rows, columns);
  for (size_t r = 0; r < rows; ++r) {
    const double wanted = NaiveFold(fold, &x[r * columns], columns, 1);
    ASSERT_NEAR(totals[r], wanted, tolerance * wanted) << "a run of " << columns;
  }
  totals.resize(columns);
  FloatFoldLoops(fold).columns(x.data(), totals.data(), rows, columns, columns);
  for (size_t c = 0; c < columns; ++c) {
    const double wanted = NaiveFold(fold, &x[c], rows, columns);
    ASSERT_NEAR(totals[c], wanted, tolerance * wanted) << "column " << c << " of " << columns;
  }
}

TEST(FoldTest, MatchesNaiveFoldsAlongBothAxes) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      ExpectFoldsMatch<double>(Fold::kSum, 19, columns, 8 * 0x1p-24);
      ExpectFoldsMatch<double>(Fold::kSumOfSquares, 19, columns, 9 * 0x1p-24);
      ExpectFoldsMatch<float>(Fold::kProduct, 19, columns, (columns + 19) * 0x1p-24);
      ExpectFoldsMatch<float>(Fold::kMax, 19, columns, 0);
      ExpectFoldsMatch<float>(Fold::kMin, 19, columns, 0);
    }
  });
}

TEST(FoldTest, ExtremesKeepANanWhereverItIs) {
  ForEachTarget([] {
    for (const Fold fold : {Fold::kMax, Fold::kMin}) {
      for (size_t at = 0; at < 9 * 17; ++at) {
        std::vector<float> x = Random(9 * 17, -1, 1);
        x[at] = kNan;
        float totals[17];
        FloatFoldLoops(fold).runs(x.data(), totals, 1, x.size());
        ASSERT_TRUE(std::isnan(totals[0])) << at;
        FloatFoldLoops(fold).columns(x.data(), totals, 9, 17, 17);
        for (size_t c = 0; c < 17; ++c) ASSERT_EQ(std::isnan(totals[c]), c == at % 17) << at;
      }
    }
  });
}

TEST(ExtremeFoldTest, OfInfinitiesAloneIsInfinite) {
  ForEachTarget([] {
    for (const auto& [fold, value] : {std::pair(Fold::kMax, -INFINITY), {Fold::kMin, INFINITY}}) {
      const std::vector<float> x(150, value);
      float total = 0;
      FloatFoldLoops(fold).runs(x.data(), &total, 1, x.size());
      EXPECT_EQ(total, value);
    }
  });
}

TEST(ArgExtremeTest, FindsTheFirstExtremeAndPassesOverNan) {
  ForEachTarget([] {
    for (const size_t count : kLengths) {
      std::vector<float> x(count, kNan);
      EXPECT_EQ(ArgMax(x.data(), count), 0);
      for (size_t at = count; at-- > 0;) {
        x[at] = -3;
        ASSERT_EQ(ArgMax(x.data(), count), at);
        ASSERT_EQ(ArgMin(x.data(), count), at);
      }
      x = Random(count, -1, 1);
      EXPECT_EQ(ArgMax(x.data(), count), std::ranges::max_element(x) - x.begin());
      EXPECT_EQ(ArgMin(x.data(), count), std::ranges::min_element(x) - x.begin());
    }
  });
}

TEST(PoolTest, FoldsEveryTapOfEveryPixel) {
  ForEachTarget([] {
    for (const size_t length : kLengths) {
      // These strides make the twelve taps 0, 1, ..., 11 times `length` from the first.
      const PoolRun run{{2, 3, 2}, {6 * length, 2 * length, length}, length, 2, 5, 12};
      const std::vector<float> x = Random(12 * length + 5, -2, -1);
      std::vector<float> maxima(2 * length), averages(2 * length);
      MaxPool(run, x.data(), maxima.data());
      AveragePool(run, x.data(), averages.data());
      for (size_t i = 0; i < 2 * length; ++i) {
        const float* first = &x[i / length * 5 + i % length];
        ASSERT_EQ(maxima[i], NaiveFold(Fold::kMax, first, 12, length));
        ASSERT_NEAR(averages[i], NaiveFold(Fold::kSum, first, 12, length) / 12, 24 * 0x1p-24);
      }
    }
  });
}

TEST(SoftmaxTest, MatchesTheFormulaInPlace) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      const std::vector<float> x = Random(5 * columns, 90, 100);
      std::vector<float> plain = x, logarithms = x;
      Softmax(plain.data(), plain.data(), 5, columns);
      LogSoftmax(logarithms.data(), logarithms.data(), 5, columns);
      for (size_t row = 0; row < x.size(); row += columns) {
        double sum = 0;
        for (size_t i = row; i < row + columns; ++i) sum += std::exp(double{x[i]});
        for (size_t i = row; i < row + columns; ++i) {
          ASSERT_NEAR(plain[i] / (std::exp(double{x[i]}) / sum), 1, 1e-6) << columns;
          ASSERT_NEAR(logarithms[i], x[i] - std::log(sum), 3e-6) << columns;
        }
      }
    }
  });
}

TEST(SoftmaxTest, MaskedLogitsGetZeroAndANanSpoilsItsRow) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      std::vector<float> x(2 * columns, -kInfinity);
      x[columns / 2] = x[columns] = -1e30;
      x.back() = kNan;
      Softmax(x.data(), x.data(), 2, columns);
      for (size_t i = 0; i < columns; ++i) {
        ASSERT_EQ(x[i], i == columns / 2);
        ASSERT_TRUE(std::isnan(x[columns + i]));
      }
    }
  });
}

TEST(LayerNormTest, MatchesTheFormulaFarFromZero) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      const std::vector<float> x = Random(6 * columns, 99, 101);
      const std::vector<float> scale = Random(columns, 0.5, 1), offset = Random(columns + 1, -1, 1);
      std::vector<float> y = x;
      LayerNorm(y.data(), scale.data(), offset.data(), 0.25, y.data(), 6, columns);
      for (size_t row = 0; row < x.size(); row += columns) {
        const double mean = NaiveFold(Fold::kSum, &x[row], columns, 1) / columns;
        const double variance =
            NaiveFold(Fold::kSumOfSquares, &x[row], columns, 1) / columns - mean * mean;
        for (size_t c = 0; c < columns; ++c) {
          const double wanted = (x[row + c] - mean) / std::sqrt(variance + 0.25);
          ASSERT_NEAR(y[row + c], wanted * scale[c] + offset[c], 1e-4) << columns;
        }
      }
    }
  });
}

TEST(StandardizeTest, TakesParametersByColumnOrByRow) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      const std::vector<float> x = Random(3 * columns, -1, 1), p = Random(columns + 5, -1, 1);
      std::vector<float> by_column = x, by_row = x;
      StandardizeColumns(by_column.data(), {&p[0], &p[1], &p[2]}, by_column.data(), 3, columns);
      StandardizeRows(by_row.data(), {&p[0], &p[1], &p[2]}, by_row.data(), 3, columns);
      for (size_t i = 0; i < x.size(); ++i) {
        const auto wanted = [&](size_t at) { return (x[i] - p[at]) * p[at + 1] + p[at + 2]; };
        ASSERT_NEAR(by_column[i], wanted(i % columns), 5e-7);
        ASSERT_NEAR(by_row[i], wanted(i / columns), 5e-7);
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
