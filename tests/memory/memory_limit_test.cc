// SessionOptions::memory_limit.

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

constexpr int kMegabyte = 1 << 20;
constexpr int kFloatsInMegabyte = kMegabyte / sizeof(float);

// A session that may hold 8 MB, over a graph with one int32 scalar to feed.
class MemoryLimit : public ::testing::TestWithParam<int> {
 protected:
  Endpoint FedShape() { return g_.Add("Pack", {count_}); }
  Endpoint Ones() { return g_.Add("Fill", {FedShape(), g_.Scalar(1)}); }
  Endpoint Total(const Endpoint& x) { return g_.Add("Sum", {x, g_.Ints({0})}); }

  absl::StatusOr<Tensor> Run(const Endpoint& fetch, int count) {
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(
        session_.Run({{count_.name(), Tensor(count)}}, {fetch.name()}, {}, &outputs));
    return outputs[0];
  }
  absl::Status RunForEffect(const Endpoint& target, int count) {
    return session_.Run({{count_.name(), Tensor(count)}}, {}, {target.node->name()}, nullptr);
  }

  TestGraph g_;
  const Endpoint count_ = g_.Feed(Tensor(0));
  Session session_{g_.graph(), {.num_threads = GetParam(), .memory_limit = 8 * kMegabyte}};
};

TEST_P(MemoryLimit, RefusesATensorPastItAndThenRunsAgain) {
  const Endpoint total = Total(Ones());
  RUNNEL_EXPECT_ERROR(Run(total, 9 * kFloatsInMegabyte), "RESOURCE_EXHAUSTED", "Fill",
                      "needs 9437184 bytes", "limit is 8388608");
  ExpectEqual(Run(total, 7 * kFloatsInMegabyte), Tensor(7.f * kFloatsInMegabyte));
}

TEST_P(MemoryLimit, CountsTensorsThatAreLiveTogether) {
  const Endpoint ones = Ones();
  const Endpoint reversed = g_.Add("ReverseV2", {ones, g_.Ints({0})});
  const Endpoint total = Total(g_.Add("AddV2", {ones, reversed}));
  RUNNEL_EXPECT_ERROR(Run(total, 5 * kFloatsInMegabyte), "RESOURCE_EXHAUSTED");
  ExpectEqual(Run(total, 2 * kFloatsInMegabyte), Tensor(4.f * kFloatsInMegabyte));
}

TEST_P(MemoryLimit, DoesNotCountResultsThatTheCallerHolds) {
  const Endpoint ones = Ones();
  std::vector<Tensor> held;
  for (int i = 0; i < 4; ++i) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(held.emplace_back(), Run(ones, 6 * kFloatsInMegabyte));
  }
}

TEST_P(MemoryLimit, FreesTheIdleArenasOfOtherFetchesFirst) {
  for (int i = 1; i <= 4; ++i) {
    const Endpoint value = g_.Add("Cast", {count_}, {{"DstT", DT_FLOAT}});
    const Endpoint filled = g_.Add("Fill", {g_.Ints({5 * kFloatsInMegabyte + i}), value});
    ExpectEqual(Run(g_.Add("Max", {filled, g_.Ints({0})}), 3), Tensor(3.f));
  }
}

TEST_P(MemoryLimit, CountsVariablesUntilTheyShrink) {
  const Endpoint variable =
      g_.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({-1})}});
  const Endpoint assign = g_.Add("AssignVariableOp", {variable, Ones()});
  const Endpoint total = Total(Ones());
  RUNNEL_ASSERT_OK(RunForEffect(assign, 3 * kFloatsInMegabyte));
  RUNNEL_EXPECT_ERROR(Run(total, 6 * kFloatsInMegabyte), "RESOURCE_EXHAUSTED");
  RUNNEL_ASSERT_OK(RunForEffect(assign, 1));
  RUNNEL_EXPECT_OK(Run(total, 6 * kFloatsInMegabyte));
}

TEST_P(MemoryLimit, CountsTheTextOfStringsBeforeItIsMade) {
  const Endpoint page = g_.Const(Tensor(std::string(kMegabyte, 'x')));
  const Endpoint pages = g_.Add("Fill", {FedShape(), page});
  const Endpoint length = Total(g_.Add("StringLength", {pages}));
  RUNNEL_EXPECT_ERROR(Run(length, 100'000), "RESOURCE_EXHAUSTED", "Fill", "limit is 8388608");
  for (int i = 0; i < 3; ++i) ExpectEqual(Run(length, 6), Tensor(6 * kMegabyte));
}

TEST_P(MemoryLimit, CountsAConstantThatOneValueFills) {
  const Endpoint huge = g_.Add("Fill", {g_.Ints({1 << 20, 1 << 20}), g_.Scalar(1)});
  RUNNEL_EXPECT_ERROR(Run(huge, 0), "RESOURCE_EXHAUSTED", "float[1048576,1048576]");
}

TEST_P(MemoryLimit, LeavesFeedsUncounted) {
  const Endpoint large = g_.Feed(Tensor(DT_FLOAT, {4, 4 * kFloatsInMegabyte}));
  const Endpoint total = Total(g_.Add("Reshape", {large, g_.Ints({-1})}));
  std::vector<Tensor> outputs;
  RUNNEL_EXPECT_OK(
      session_.Run({{large.name(), g_.feed_values().back()}}, {total.name()}, {}, &outputs));
}

INSTANTIATE_TEST_SUITE_P(Threads, MemoryLimit, ::testing::Values(1, 4));

}  // namespace
}  // namespace runnel::test
