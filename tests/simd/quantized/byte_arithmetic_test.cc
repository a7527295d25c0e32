#include "runnel/simd/quantized/byte_arithmetic.h"

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/quantized/byte_reference.h"

namespace runnel::internal::simd {
namespace {

TEST(ByteArithmeticTest, MatchesTheDefinition) {
  std::mt19937 random(1);
  for (int i = 0; i < 72; ++i) {
    const size_t count = 1 + random() % 70;
    const bool x_is_scalar = i % 4 == 1, y_is_scalar = i % 4 == 2;
    const ByteArithmetic arithmetic{
        static_cast<ByteArithmetic::Operation>(i % 3),
        {{RandomCoding(random), 0.11f, x_is_scalar}, {RandomCoding(random), -0.07f, y_is_scalar}},
        i / 12 % 2 == 0,
        -7,
        -100,
        127};
    const auto xs = RandomCodes(x_is_scalar ? 1 : count, random);
    const auto ys = RandomCodes(y_is_scalar ? 1 : count, random);
    const auto floats = RandomFloats(ys.size(), -99, 99, random);
    std::vector<uint8_t> want;
    for (size_t at = 0; at < count; ++at) {
      const float x = Decoded(xs[at % xs.size()], arithmetic.operands[0].coding);
      const float y = arithmetic.second_is_float
                          ? floats[at % ys.size()]
                          : Decoded(ys[at % ys.size()], arithmetic.operands[1].coding);
      const float sum = std::fma(x, 0.11f, y * -0.07f);
      const float results[] = {std::fma(x, 0.11f, std::fma(y, -0.07f, -7.f)),
                               std::fma(x * 0.11f, y * -0.07f, -7.f), std::fma(sum, sum, -7.f)};
      want.push_back(ByteOf(RoundedWithin(results[i % 3], -100, 127)));
    }
    const void* inputs[] = {xs.data(), ys.data()};
    if (arithmetic.second_is_float) inputs[1] = floats.data();
    ForEachTarget([&] {
      std::vector<uint8_t> got(count);
      arithmetic(inputs, got.data(), count);
      EXPECT_EQ(got, want) << i;
    });
  }
}

}  // namespace
}  // namespace runnel::internal::simd
