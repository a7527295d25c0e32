#include "runnel/ops/sparse/entries.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"

namespace runnel::internal {
namespace {

TEST(SortEntriesTest, IsAStableSortForIndicesOfAnyRange) {
  constexpr int64_t kCount = 3000, kRank = 3;
  const std::vector<int64_t> axes = {2, 0};
  std::mt19937_64 random(1);
  for (const int64_t limit : {int64_t{0}, int64_t{5}, int64_t{100000}, int64_t{1} << 40,
                              std::numeric_limits<int64_t>::max()}) {
    std::uniform_int_distribution<int64_t> any(-limit - 1, limit);
    std::vector<int64_t> data(kCount * kRank);
    for (int64_t& index : data) index = random() % 4 == 0 ? limit : any(random);
    const SparseIndices indices{data.data(), kCount, kRank};
    EntryList wanted(kCount);
    std::iota(wanted.begin(), wanted.end(), 0);
    std::ranges::sort(wanted, {},
                      [&](int64_t i) { return std::tuple(indices[i][2], indices[i][0], i); });
    EXPECT_EQ(SortEntries(indices, axes), wanted) << limit;
  }
}

}  // namespace
}  // namespace runnel::internal
