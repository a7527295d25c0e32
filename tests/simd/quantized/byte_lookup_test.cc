#include "runnel/simd/quantized/byte_lookup.h"

#include <numeric>

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/quantized/byte_reference.h"

namespace runnel::internal::simd {
namespace {

TEST(ByteLookupTest, FindsEveryEntryInPlace) {
  std::mt19937 random(1);
  const std::vector<uint8_t> table = RandomCodes(256, random);
  ForEachTarget([&] {
    std::vector<uint8_t> codes(256 + 37);
    std::iota(codes.begin(), codes.end(), 0);
    LookUpBytes(table.data(), codes.data(), codes.size(), codes.data());
    for (size_t i = 0; i < codes.size(); ++i) EXPECT_EQ(codes[i], table[i % 256]) << i;
  });
}

}  // namespace
}  // namespace runnel::internal::simd
