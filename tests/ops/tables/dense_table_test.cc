#include "runnel/ops/tables/dense_table.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::internal {
namespace {

using test::AsTensor;
using Pairs = std::map<int64_t, int64_t>;

constexpr int64_t kEmpty = -1, kDeleted = -2;

DenseTable NewTable() {
  return {{.name = "ids", .key_type = DT_INT64, .value_type = DT_INT64, .is_mutable = true},
          KeyBuckets(Tensor(kEmpty), Tensor(kDeleted)),
          4,
          0.8f};
}

Tensor Column(absl::Span<const int64_t> values) {
  return AsTensor<int64_t>(values, {std::ssize(values), 1});
}

Pairs PairsIn(const DenseTable& table) {
  Tensor keys, values;
  RUNNEL_EXPECT_OK(table.Export(keys, values));
  Pairs pairs;
  for (int64_t i = 0; i < keys.NumElements(); ++i) {
    const int64_t key = keys.flat<int64_t>()(i);
    if (key == kEmpty || key == kDeleted) continue;
    EXPECT_TRUE(pairs.emplace(key, values.flat<int64_t>()(i)).second) << key << " is there twice";
  }
  return pairs;
}

TEST(DenseTableTest, BehavesAsAMapWhenKeysCollideAndComeAndGo) {
  DenseTable table = NewTable();
  Pairs model;
  std::mt19937 random(1);
  for (int64_t step = 0; step < 3000; ++step) {
    const int64_t key = static_cast<int64_t>(random() % 12 + step / 50) * (step % 2 == 0 ? 16 : 1);
    if (random() % 2 == 0) {
      RUNNEL_ASSERT_OK(table.Insert(AsTensor<int64_t>({key, key}), AsTensor<int64_t>({0, step})));
      model[key] = step;
    } else {
      RUNNEL_ASSERT_OK(table.Remove(AsTensor<int64_t>({key, key})));
      model.erase(key);
    }
    ASSERT_EQ(PairsIn(table), model);
    ASSERT_EQ(table.Size(), std::ssize(model));
  }
}

TEST(DenseTableTest, ARefusedCallChangesNothing) {
  DenseTable table = NewTable();
  RUNNEL_ASSERT_OK(table.Insert(Tensor(int64_t{3}), Tensor(int64_t{30})));
  const Tensor keys = AsTensor<int64_t>({3, 4, kDeleted});
  RUNNEL_EXPECT_ERROR(table.Insert(keys, keys), "key 2 is the deleted_key", "ids");
  RUNNEL_EXPECT_ERROR(table.Remove(keys), "deleted_key");
  RUNNEL_EXPECT_ERROR(table.Import(Column({1, 2, 3}), Column({1, 2, 3})), "power of 2", "[3,1]");
  EXPECT_EQ(PairsIn(table), (Pairs{{3, 30}}));
}

TEST(DenseTableTest, TakesMoreKeysAfterImportingBucketsOfWhichNoneIsEmpty) {
  DenseTable table = NewTable();
  RUNNEL_ASSERT_OK(table.Import(Column({kDeleted, 1, kDeleted, kDeleted}), Column({9, 10, 9, 9})));
  RUNNEL_ASSERT_OK(table.Remove(Tensor(int64_t{7})));
  RUNNEL_ASSERT_OK(table.Insert(Tensor(int64_t{5}), Tensor(int64_t{50})));
  EXPECT_EQ(PairsIn(table), (Pairs{{1, 10}, {5, 50}}));
}

// With no empty bucket, every search for an absent key would visit them all.
TEST(DenseTableTest, AWindowOfKeysThatSlidesOnLeavesEmptyBuckets) {
  DenseTable table = NewTable();
  const Tensor old = AsTensor<int64_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const Tensor next = AsTensor<int64_t>({12, 13, 14, 15});
  RUNNEL_ASSERT_OK(table.Insert(old, old));
  RUNNEL_ASSERT_OK(table.Remove(old));
  RUNNEL_ASSERT_OK(table.Insert(next, next));
  Tensor keys, values;
  RUNNEL_ASSERT_OK(table.Export(keys, values));
  EXPECT_EQ(std::ranges::count(keys.flat<int64_t>(), kEmpty), 12);
}

// A search for 3 meets bucket 3 before bucket 0.
TEST(DenseTableTest, OfAKeyThatWasImportedTwiceGrowingKeepsTheOneThatIsFound) {
  DenseTable table = NewTable();
  RUNNEL_ASSERT_OK(table.Import(Column({3, kEmpty, kEmpty, 3}), Column({1, 0, 0, 2})));
  RUNNEL_ASSERT_OK(table.Insert(AsTensor<int64_t>({5, 6}), AsTensor<int64_t>({50, 60})));
  EXPECT_EQ(PairsIn(table), (Pairs{{3, 2}, {5, 50}, {6, 60}}));
}

}  // namespace
}  // namespace runnel::internal
