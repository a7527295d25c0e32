#include "runnel/simd/movement/positions.h"

#include "tests/simd/number_types.h"

namespace runnel::internal::simd {
namespace {

template <typename T>
void ExpectWideningFindsEachBadIndex() {
  const WideningLoop widen = WideningLoopFor(kLaneOf<T>);
  std::vector<int64_t> positions(19);
  EXPECT_TRUE(widen(nullptr, 0, 0, positions.data()));
  for (size_t at = 0; at < positions.size(); ++at) {
    std::vector<T> indices(positions.size(), 3);
    for (const int index : {0, 4, 5, -1}) {
      indices[at] = static_cast<T>(index);
      ASSERT_EQ(widen(indices.data(), indices.size(), 5, positions.data()),
                index == 0 || index == 4);
      ASSERT_EQ(positions, std::vector<int64_t>(indices.begin(), indices.end()));
      if (at >= 18) continue;
      const int limit = at % 2 == 0 ? 4 : 5;
      const bool is_valid = PairLoopFor(kLaneOf<T>)(indices.data(), 9, 4, 5, positions.data());
      ASSERT_EQ(is_valid, index >= 0 && index < limit);
      for (size_t i = 0; is_valid && i < 9; ++i)
        ASSERT_EQ(positions[i], indices[2 * i] * 5 + indices[2 * i + 1]);
    }
  }
}

TEST(PositionsTest, WideningFindsEachBadIndex) {
  ForEachTarget([] {
    ExpectWideningFindsEachBadIndex<int16_t>();
    ExpectWideningFindsEachBadIndex<uint16_t>();
    ExpectWideningFindsEachBadIndex<int32_t>();
    ExpectWideningFindsEachBadIndex<int64_t>();
  });
}

TEST(PositionsTest, ListsTheWordsThatHaveABitOfTheMask) {
  ForEachTarget([] {
    for (const size_t bytes : {1, 2, 4, 8}) {
      for (const size_t count : {1, 63, 64, 128, 777}) {
        for (const unsigned percent : {0, 5, 50, 100}) {
          std::mt19937 engine(count);
          std::vector<uint8_t> words(count * bytes);
          std::vector<int64_t> wanted;
          for (size_t i = 0; i < count; ++i) {
            words[(i + 1) * bytes - 1] = 0x80;
            if (engine() % 100 >= percent) continue;
            words[i * bytes + i % bytes] |= 2;
            wanted.push_back(1000 + i);
          }
          std::vector<uint64_t> flags((count + 63) / 64);
          ASSERT_EQ(
              FlagWords(words.data(), bytes, count, ~uint64_t{0} >> (65 - 8 * bytes), flags.data()),
              wanted.size());
          wanted.push_back(-1);
          std::vector<int64_t> got(wanted.size(), -1);
          ListFlags(flags.data(), wanted.size() - 1, 1000, got.data());
          ASSERT_EQ(got, wanted);
        }
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
