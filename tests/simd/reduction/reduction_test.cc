// The loops that pool and normalise, against naive references in double precision.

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

TEST(LayerNormTest, MatchesTheFormulaFarFromZero) {
  ForEachTarget([] {
    for (const size_t columns : kLengths) {
      const std::vector<float> x = Random(6 * columns, 99, 101);
      const std::vector<float> scale = Random(columns, 0.5, 1), offset = Random(columns + 1, -1, 1);
      std::vector<float> y = x;
      LayerNorm(y.data(), scale.data(), offset.data(), 0.25, y.data(), 6, columns);
      const auto wide = [](const std::vector<float>& v) {
        return std::vector<double>(v.begin(), v.end());
      };
      std::vector<double> z = wide(x);
      LayerNorm(z.data(), wide(scale).data(), wide(offset).data(), 0.25, z.data(), 6, columns);
      for (size_t row = 0; row < x.size(); row += columns) {
        const double mean = NaiveFold(Fold::kSum, &x[row], columns, 1) / columns;
        const double variance =
            NaiveFold(Fold::kSumOfSquares, &x[row], columns, 1) / columns - mean * mean;
        for (size_t c = 0; c < columns; ++c) {
          const double wanted = (x[row + c] - mean) / std::sqrt(variance + 0.25);
          ASSERT_NEAR(y[row + c], wanted * scale[c] + offset[c], 1e-4) << columns;
          ASSERT_NEAR(z[row + c], wanted * scale[c] + offset[c], 1e-10) << columns;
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
