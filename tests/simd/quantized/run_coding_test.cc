#include "runnel/simd/quantized/run_coding.h"

#include <algorithm>
#include <cmath>

#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

TEST(RunCodingTest, EachRowGetsTheNearestCodesOfItsOwnRange) {
  ForEachTarget([] {
    Dice dice;
    for (const size_t columns : {1, 7, 16, 64, 131}) {
      // Rows of either sign, of zeros, and at both ends of the floats.
      const float factors[] = {1, -1, 0, 3e38, 1e-37, 1};
      constexpr size_t kRows = std::size(factors);
      std::vector<float> values = dice.Reals<float>(kRows * columns);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = factors[i / columns] * (i < 2 * columns ? std::abs(values[i]) : values[i]);
      }
      std::vector<uint8_t> codes(values.size());
      float scales[kRows];
      int32_t zeros[kRows];
      QuantizeRows(values.data(), kRows, columns, codes.data(), scales, zeros);
      for (size_t row = 0; row < kRows; ++row) {
        const float* const first = values.data() + row * columns;
        const auto [low, high] = std::minmax_element(first, first + columns);
        const double step = (std::max(0.0, double{*high}) - std::min(0.0, double{*low})) / 255;
        EXPECT_NEAR(scales[row], step, 1e-6 * step + 2e-38);
        for (size_t i = 0; i < columns; ++i) {
          const double got = (codes[row * columns + i] - zeros[row]) * double{scales[row]};
          EXPECT_NEAR(got, first[i], 0.501 * scales[row]) << row << ", " << i;
        }
      }
    }
  });
}

TEST(RunCodingTest, OneValueThatIsNotFiniteMakesTheScaleNan) {
  ForEachTarget([] {
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      for (size_t at = 0; at < 83; ++at) {
        std::vector<float> values(83, 1);
        values[at] = bad;
        FloatRange range = FloatRange::Of(values.data(), 5);
        range.Join(FloatRange::Of(values.data() + 5, 78));
        EXPECT_TRUE(std::isnan(RunCoding::For(range).scale)) << at;
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
