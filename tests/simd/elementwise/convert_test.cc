#include "runnel/simd/elementwise/convert.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "tests/simd/elementwise/ulps.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct Format {
  void (*widen)(const uint16_t*, float*, size_t);
  void (*narrow)(const float*, uint16_t*, size_t);
  int fraction_bits;
  int bias;
  uint16_t infinity;

  // Infinity counts as the next power of two, which is how rounding treats it.
  double Magnitude(uint16_t bits) const {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr Format kFormats[] = {{HalfToFloat, FloatToHalf, 10, 15, 0x7C00},
                               {Bfloat16ToFloat, FloatToBfloat16, 7, 127, 0x7F80}};

TEST(ConvertTest, WidensEveryValueExactly) {
  std::vector<uint16_t> bits(65535);
  std::iota(bits.begin(), bits.end(), 0);
  ForEachTarget([&] {
    for (const Format& format : kFormats) {
      std::vector<float> wide(bits.size());
      format.widen(bits.data(), wide.data(), bits.size());
      for (const uint16_t value : bits) {
        const uint16_t magnitude = value & 0x7FFF;
        float expected = magnitude == format.infinity ? kInfinity : kNan;
        if (magnitude < format.infinity) expected = static_cast<float>(format.Magnitude(magnitude));
        ASSERT_TRUE(Same(wide[value], value & 0x8000 ? -expected : expected)) << value;
      }
    }
  });
}

TEST(ConvertTest, NarrowsToNearestWithTiesToEven) {
  ForEachTarget([] {
    for (const Format& format : kFormats) {
      std::vector<float> wide = {-0.f, kInfinity, std::numeric_limits<float>::max()};
      std::vector<uint16_t> expected = {0x8000, format.infinity, format.infinity};
      for (uint16_t low = 0, high = 1; low < format.infinity; ++low, ++high) {
        const auto tie = static_cast<float>((format.Magnitude(low) + format.Magnitude(high)) / 2);
        wide.insert(wide.end(), {std::nextafter(tie, 0.f), tie, -std::nextafter(tie, kInfinity)});
        expected.insert(expected.end(), {low, low % 2 ? high : low, uint16_t(high | 0x8000)});
      }
      std::vector<uint16_t> narrow(wide.size());
      format.narrow(wide.data(), narrow.data(), wide.size());
      EXPECT_EQ(narrow, expected);

      for (const uint32_t nan_bits : {0x7F800001u, 0xFFFFFFFFu}) {
        const float nan = std::bit_cast<float>(nan_bits);
        format.narrow(&nan, narrow.data(), 1);
        EXPECT_GT(narrow[0] & 0x7FFF, format.infinity);
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
