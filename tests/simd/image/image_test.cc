#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/image/boxes.h"
#include "runnel/simd/image/color.h"
#include "runnel/simd/image/resample.h"
#include "runnel/simd/movement/row_shuffle.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

TEST(RowShuffleTest, PicksBlendsAndFiltersWhatItsTapsName) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 60; ++repeat) {
      const size_t taps_each = dice.Between(2, 6), count = dice.Between(1, 70);
      std::vector<float> row = dice.Reals<float>(dice.Between(RowShuffle::kShortestRow, 200));
      row[row.size() / 2] = INFINITY;
      std::vector<Tap> taps;
      std::vector<float> picks, blends, sums;
      for (size_t i = 0; i < count; ++i) {
        const size_t first = std::min(i * row.size() / count + dice.Between(0, 3), row.size() - 2);
        const size_t present = dice.Between(2, taps_each);
        float sum = 0;
        for (size_t k = 0; k < taps_each; ++k) {
          const auto index = static_cast<int32_t>(first + dice.Between(0, 1));
          taps.push_back({k < present ? index : RowShuffle::kAbsent, dice.Reals<float>(1)[0]});
          if (k < present) sum += row[index] * taps.back().weight;
        }
        const Tap a = taps[i * taps_each], b = taps[i * taps_each + 1];
        picks.push_back(row[a.index]);
        blends.push_back(row[a.index] + (row[b.index] - row[a.index]) * b.weight);
        sums.push_back(sum * 3);
      }
      const auto same = [](float a, float b) { return a == b || (a != a && b != b); };
      const RowShuffle shuffle = RowShuffle::Plan(taps, taps_each, row.size()).value();
      std::vector<float> got(count);
      shuffle.Pick(row.data(), got.data());
      ASSERT_EQ(got, picks) << "case " << repeat;
      shuffle.Blend(row.data(), got.data());
      ASSERT_TRUE(std::ranges::equal(got, blends, same)) << "case " << repeat;
      shuffle.Filter(row.data(), 3, got.data());
      ASSERT_TRUE(std::ranges::equal(got, sums, same)) << "case " << repeat;
    }
  });
}

TEST(RowShuffleTest, HasNoPlanForDistantTapsOrTooManySteps) {
  const std::vector<Tap> taps = {{0, 1}, {40, 1}};
  EXPECT_FALSE(RowShuffle::Plan(taps, 2, 50));
  EXPECT_FALSE(RowShuffle::Plan(taps, 1, 50, /*max_steps=*/1));
  EXPECT_TRUE(RowShuffle::Plan(taps, 1, 50, /*max_steps=*/2));
}

TEST(ResampleTest, PixelsAreBlendedAndFilteredInEveryChannel) {
  ForEachTarget([] {
    Dice dice;
    for (const size_t channels : {1, 3, 4, 7, 16, 35}) {
      constexpr size_t kWidth = 6, kPixels = 9;
      const std::vector<float> row = dice.Reals<float>(kWidth * channels);
      std::vector<Blend> columns;
      std::vector<Tap> taps;
      std::vector<size_t> starts = {0};
      std::vector<float> blends, sums, got(kPixels * channels);
      for (size_t x = 0; x < kPixels; ++x) {
        const int32_t low = x * kWidth / kPixels, high = std::min<int32_t>(low + 1, kWidth - 1);
        const float weight = dice.Reals<float>(1)[0];
        columns.push_back({low, high, weight});
        taps.insert(taps.end(), {{low, weight}, {high, 2}});
        starts.push_back(taps.size());
        for (size_t i = 0; i < channels; ++i) {
          const float a = row[low * channels + i], b = row[high * channels + i];
          blends.push_back(a + (b - a) * weight);
          sums.push_back((a * weight + b * 2) * 3);
        }
      }
      BlendPixels({row.data(), kWidth, channels}, columns, got.data());
      EXPECT_EQ(got, blends) << channels;
      FilterPixels({row.data(), kWidth, channels}, taps.data(), starts, 3, got.data());
      EXPECT_EQ(got, sums) << channels;
    }
  });
}

TEST(ResampleTest, RowsAreWidenedBlendedAndAdded) {
  ForEachTarget([] {
    Dice dice;
    for (const size_t count : {1, 5, 16, 43}) {
      std::vector<uint8_t> bytes(count);
      std::iota(bytes.begin(), bytes.end(), 120);
      std::vector<float> a(count), b = dice.Reals<float>(count), blends(count), sums(count, NAN);
      ToFloats(bytes.data(), count, a.data());
      BlendRows(a.data(), b.data(), 0.3f, count, blends.data());
      const WeightedRow rows[] = {{a.data(), 2}, {b.data(), 3}, {b.data(), 5}, {a.data(), 7}};
      AddRows({rows, 1}, true, count, sums.data());
      AddRows(rows, false, count, sums.data());
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(a[i], bytes[i]);
        ASSERT_EQ(blends[i], a[i] + (b[i] - a[i]) * 0.3f);
        ASSERT_EQ(sums[i], a[i] * 2 + a[i] * 2 + b[i] * 3 + b[i] * 5 + a[i] * 7);
      }
    }
  });
}

template <typename T>
void ExpectKnownColors() {
  constexpr T kRgb[][3] = {{0, 0, 0}, {1, 1, 1}, {1, 0, 0.75}, {0.25, 0.5, 0.25}, {0, 0.25, 1}};
  constexpr T kHsv[][3] = {
      {0, 0, 0}, {0, 0, 1}, {0.875, 1, 1}, {T{1} / 3, 0.5, 0.5}, {0.625, 1, 1}};
  constexpr size_t kPixels = 37;
  std::vector<T> pixels, back(3 * kPixels);
  for (size_t i = 0; i < 3 * kPixels; ++i) pixels.push_back(kRgb[i / 3 % 5][i % 3]);
  ConvertColors(ColorSpace::kHsv, pixels.data(), kPixels, pixels.data());
  ConvertColors(ColorSpace::kRgb, pixels.data(), kPixels, back.data());
  for (size_t i = 0; i < 3 * kPixels; ++i) {
    ASSERT_NEAR(pixels[i], kHsv[i / 3 % 5][i % 3], std::numeric_limits<T>::epsilon()) << i;
    ASSERT_NEAR(back[i], kRgb[i / 3 % 5][i % 3], 6 * std::numeric_limits<T>::epsilon()) << i;
  }
}

TEST(ColorTest, ConvertsKnownColorsBothWays) {
  ForEachTarget(ExpectKnownColors<float>);
  ForEachTarget(ExpectKnownColors<double>);
}

TEST(BoxesTest, AnOverlapIsFoundInAnyLane) {
  ForEachTarget([] {
    constexpr float kSquare[] = {0, 0, 2, 2}, kLeftHalf[] = {2, 1, 0, 0};
    for (size_t i = 0; i < BoxGroup::kSize; ++i) {
      BoxGroup groups[2];
      groups[0].Set(i, Box(kLeftHalf));
      std::vector<float> got(BoxGroup::kSize, NAN), want(BoxGroup::kSize);
      want[i] = 0.5;
      MeasureOverlaps(Box(kSquare), groups[0], got.data());
      EXPECT_EQ(got, want);
      EXPECT_TRUE(AnyOverlapExceeds(Box(kSquare), groups, 2, 0.4f));
      EXPECT_FALSE(AnyOverlapExceeds(Box(kSquare), groups, 2, 0.5f));
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
