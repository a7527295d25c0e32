// Ops whose memory depends on their values take what the job needs, and not what the worst would.

#include <string>
#include <vector>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

// Eight bytes for each of so many elements would pass the limit.
constexpr int64_t kMany = 1 << 18;
const SessionOptions kTight = {.num_threads = 1, .memory_limit = 6 * kMany};

void ExpectGives(const TestGraph& g, const Endpoint& result, const Tensor& expected) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> outputs, g.Run({result}, kTight));
  ExpectEqual(outputs[0], expected);
}

TEST(ReservingTest, WhereNeedsRoomOnlyForItsHits) {
  Tensor mask(DT_BOOL, {4, kMany / 4 + 1});
  for (const int64_t at : {int64_t{5}, kMany / 2, kMany + 3}) mask.flat<bool>()(at) = true;
  TestGraph g;
  ExpectGives(g, g.Add("Where", {g.Feed(mask)}),
              AsTensor<int64_t>({0, 5, 1, kMany / 4 - 1, 3, kMany / 4}, {3, 2}));
}

TEST(ReservingTest, UniqueNeedsRoomOnlyForTheDistinctValues) {
  TestGraph g;
  const Endpoint unique = g.Add("UniqueWithCounts", {g.Feed(Tensor(DT_INT32, {kMany}))});
  ExpectGives(g, {unique.node, 2}, AsTensor<int32_t>({kMany}));
}

TEST(ReservingTest, ListDiffNeedsRoomOnlyForWhatItKeeps) {
  Tensor x(DT_INT32, {kMany});
  x.flat<int32_t>()(7) = 3;
  TestGraph g;
  ExpectGives(g, g.Add("ListDiff", {g.Feed(x), g.Ints({0})}), AsTensor<int32_t>({3}));
}

TEST(ReservingTest, SparseSliceNeedsRoomOnlyForWhatItKeeps) {
  TestGraph g;
  const auto one = [&](int64_t value) { return g.Const(AsTensor<int64_t>({value})); };
  const Endpoint slice =
      g.Add("SparseSlice", {g.Feed(IotaTensor(DT_INT64, {kMany, 1})),
                            g.Feed(IotaTensor(DT_INT32, {kMany})), one(kMany), one(9), one(2)});
  ExpectGives(g, {slice.node, 1}, AsTensor<int32_t>({9, 10}));
}

TEST(ReservingTest, OneHotNeedsRoomOnlyForItsOutput) {
  constexpr int64_t kInner = 1000, kOuter = kMany / kInner;
  const Tensor indices = RandomTensor(DT_INT32, {kOuter, kInner}, 1, -1, 3);
  Tensor expected(DT_BOOL, {kOuter, 2, kInner});
  bool* const hot = expected.flat<bool>().data();
  const int32_t* const index = indices.flat<int32_t>().data();
  for (int64_t i = 0; i < 2 * kOuter * kInner; ++i) {
    hot[i] = index[i / (2 * kInner) * kInner + i % kInner] == i / kInner % 2;
  }
  TestGraph g;
  const Endpoints inputs = {g.Feed(indices), g.Const(Tensor(2)), g.Const(Tensor(true)),
                            g.Const(Tensor(false))};
  ExpectGives(g, g.Add("OneHot", inputs, {{"axis", 1}}), expected);
}

TEST(ReservingTest, ATableNeedsRoomOnlyForTheDistinctKeys) {
  for (const char* op : {"LookupTableInsertV2", "LookupTableImportV2"}) {
    TestGraph g;
    const Endpoint table =
        g.Add("MutableHashTableV2", {}, {{"key_dtype", DT_INT64}, {"value_dtype", DT_INT64}});
    const Endpoint zeros = g.Feed(Tensor(DT_INT64, {kMany}));
    const Endpoint fill = g.Add(op, {table, zeros, zeros});
    ExpectGives(g, g.Add("LookupTableSizeV2", {table}, {}, {fill.node}), Tensor(int64_t{1}));
  }
}

}  // namespace
}  // namespace runnel::test
