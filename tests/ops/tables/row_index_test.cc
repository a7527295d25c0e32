#include "runnel/ops/tables/row_index.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace runnel::internal {
namespace {

// Hashes of few bits collide often, and their runs wrap round the end of the table.
TEST(RowIndexTest, AgreesWithASearchOfTheRows) {
  constexpr int kKeys = RowIndex::kBatch, kCapacity = 42;
  for (const uint64_t lost_bits : {uint64_t{0}, ~uint64_t{0} << 3, ~uint64_t{0}}) {
    const auto hash = [&](int key) { return key * 0x9e3779b97f4a7c15 | lost_bits; };
    std::vector<uint64_t> hashes;
    for (int key = 0; key < kKeys; ++key) hashes.push_back(hash(key));
    std::mt19937 random(1);
    std::vector<int> keys;
    RowIndex index(kCapacity);
    for (int step = 0; step < 400; ++step) {
      const int key = random() % kKeys;
      const int64_t row = index.Find(hash(key), [&](int64_t at) { return keys[at] == key; });
      const int64_t last = std::ssize(keys) - 1;
      if (row != RowIndex::kAbsent) {
        index.Swap(hash(key), row, hash(keys[last]), last);
        std::swap(keys[row], keys[last]);
        index.Remove(last, [&](int64_t at) { return hash(keys[at]); });
        keys.pop_back();
      } else if (last + 1 < kCapacity) {
        index.Add(hash(key), last + 1);
        keys.push_back(key);
      }
      int64_t rows[kKeys];
      const auto is_key = [&](int64_t i, int64_t at) { return keys[at] == i; };
      index.FindAll(hashes.data(), kKeys, keys.data(), is_key, rows);
      for (int i = 0; i < kKeys; ++i) {
        const auto found = std::ranges::find(keys, i);
        ASSERT_EQ(rows[i], found == keys.end() ? RowIndex::kAbsent : found - keys.begin());
      }
    }
  }
}

}  // namespace
}  // namespace runnel::internal
