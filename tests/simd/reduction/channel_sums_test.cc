#include "runnel/simd/reduction/channel_sums.h"

#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/reduction/clip_gradient.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

TEST(ChannelSumsTest, SumsAndGradientsMatchTheirFormulas) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 40; ++repeat) {
      const size_t length = dice.OneOf({1, 3, 16, 37, 150});
      const ChannelBlock block{dice.Between(1, 19), length, length + 2, dice.Flip()};
      const size_t size = (block.rows - 1) * block.stride + length;
      const size_t channels = block.is_one_channel ? 1 : length;
      const std::vector<float> g = dice.Reals<float>(size), x = dice.Reals<float>(size);
      const std::vector<float> mean = dice.Reals<float>(channels),
                               shift = dice.Reals<float>(channels);
      const std::vector<float> slope = dice.Reals<float>(channels),
                               factor = dice.Reals<float>(channels);
      const bool squares = dice.Flip();
      std::vector<double> totals(2 * channels, 1), want_totals = totals;
      std::vector<float> for_x = g, want_for_x = g;
      AddChannelSums(block, squares ? nullptr : g.data(), x.data(), mean.data(), totals.data(),
                     &totals[channels]);
      StandardizationGradient(block, for_x.data(), x.data(),
                              {mean.data(), shift.data(), slope.data(), factor.data()},
                              for_x.data());
      for (size_t i = 0; i < size; ++i) {
        if (i % block.stride >= length) continue;
        const size_t k = i % block.stride % channels;
        const float deviation = x[i] - mean[k];
        want_totals[k] += squares ? deviation : g[i];
        want_totals[channels + k] += double{squares ? deviation : g[i]} * deviation;
        want_for_x[i] = (g[i] - shift[k] - deviation * slope[k]) * factor[k];
      }
      ASSERT_EQ(for_x, want_for_x) << "case " << repeat;
      // Terms are at most 4, and each is rounded at most eight times.
      const double tolerance = 4 * 8 * 0x1p-24 * block.rows * length / channels;
      for (size_t k = 0; k < 2 * channels; ++k) ASSERT_NEAR(totals[k], want_totals[k], tolerance);
    }
  });
}

TEST(ClipGradientTest, GoesToTheElementOrToTheBoundThatItPasses) {
  ForEachTarget([] {
    constexpr size_t kCount = 43;
    Dice dice;
    const std::vector<float> g = dice.Reals<float>(kCount), x = dice.Reals<float>(kCount);
    std::vector<float> low(kCount, -0.3f), high(kCount, 0.4f), passes_all(kCount), got(kCount);
    for (size_t i = 0; i < kCount; i += 5) passes_all[i] = 1;
    low[1] = high[1] = x[1];
    std::vector<double> below(kCount, 1), above(kCount, 2);
    ClipGradient(g.data(), x.data(), {low.data(), high.data(), passes_all.data()}, kCount,
                 got.data(), below.data(), above.data());
    for (size_t i = 0; i < kCount; ++i) {
      const bool is_below = i % 5 != 0 && x[i] < low[i], is_above = i % 5 != 0 && x[i] > high[i];
      EXPECT_EQ(got[i], is_below || is_above ? 0 : g[i]);
      EXPECT_EQ(below[i], 1.0 + g[i] * is_below);
      EXPECT_EQ(above[i], 2.0 + g[i] * is_above);
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
