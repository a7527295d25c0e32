// SessionOptions::memory_limit.

#include "runnel/tests/executor/test_functions.h"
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

  Endpoint Variable(DataType type, const PartialShape& shape) {
    return g_.Add("VarHandleOp", {}, {{"dtype", type}, {"shape", shape}});
  }
  Endpoint Page() { return g_.Const(Tensor(std::string(kMegabyte, 'x'))); }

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
  const Endpoint variable = Variable(DT_FLOAT, PartialShape({-1}));
  const Endpoint assign = g_.Add("AssignVariableOp", {variable, Ones()});
  const Endpoint total = Total(Ones());
  RUNNEL_ASSERT_OK(RunForEffect(assign, 3 * kFloatsInMegabyte));
  RUNNEL_EXPECT_ERROR(Run(total, 6 * kFloatsInMegabyte), "RESOURCE_EXHAUSTED");
  RUNNEL_ASSERT_OK(RunForEffect(assign, 1));
  RUNNEL_EXPECT_OK(Run(total, 6 * kFloatsInMegabyte));
}

TEST_P(MemoryLimit, CountsTheTextOfStringsBeforeItIsMade) {
  const Endpoint pages = g_.Add("Fill", {FedShape(), Page()});
  const Endpoint length = Total(g_.Add("StringLength", {pages}));
  RUNNEL_EXPECT_ERROR(Run(length, 100'000), "RESOURCE_EXHAUSTED", "Fill", "limit is 8388608");
  for (int i = 0; i < 3; ++i) ExpectEqual(Run(length, 6), Tensor(6 * kMegabyte));
}

TEST_P(MemoryLimit, CountsTheTextThatVariablesAreAssigned) {
  const Endpoint page = g_.Feed(Tensor(std::string(kMegabyte, 'x')));
  const auto assign = [&] {
    const Endpoint target = g_.Add("AssignVariableOp", {Variable(DT_STRING, {}), page});
    return session_.Run({{page.name(), g_.feed_values().back()}}, {}, {target.node->name()},
                        nullptr);
  };
  for (int i = 0; i < 7; ++i) RUNNEL_ASSERT_OK(assign());
  RUNNEL_EXPECT_ERROR(assign(), "RESOURCE_EXHAUSTED", "limit is 8388608");
}

TEST_P(MemoryLimit, CountsTheTextThatIsScattered) {
  const Endpoint variable = Variable(DT_STRING, PartialShape({3, 5}));
  const Endpoint empty = g_.Const(Tensor(DT_STRING, {3, 5}));
  const Endpoint fill = g_.Add("ResourceScatterUpdate", {variable, count_, Page()});
  const Endpoint erase =
      g_.Add("ResourceScatterUpdate", {variable, count_, g_.Const(Tensor(std::string()))});
  RUNNEL_ASSERT_OK(RunForEffect(g_.Add("AssignVariableOp", {variable, empty}), 0));
  RUNNEL_ASSERT_OK(RunForEffect(fill, 0));
  RUNNEL_EXPECT_ERROR(RunForEffect(fill, 1), "RESOURCE_EXHAUSTED", "needs 5242880 bytes");
  RUNNEL_ASSERT_OK(RunForEffect(erase, 0));
  RUNNEL_EXPECT_OK(RunForEffect(fill, 1));
}

TEST_P(MemoryLimit, FreesTheOldValueOfAVariableThatWasCompiledIn) {
  const Endpoint variable = Variable(DT_FLOAT, PartialShape({-1}));
  const Endpoint assign = g_.Add("AssignVariableOp", {variable, Ones()});
  const Endpoint element = g_.Add("ResourceGather", {variable, count_}, {{"dtype", DT_FLOAT}});
  RUNNEL_ASSERT_OK(RunForEffect(assign, 3 * kFloatsInMegabyte));
  ExpectEqual(Run(element, 0), Tensor(1.f));
  RUNNEL_ASSERT_OK(RunForEffect(assign, 1));
  RUNNEL_EXPECT_OK(Run(Total(Ones()), 7 * kFloatsInMegabyte));
  ExpectEqual(Run(element, 0), Tensor(1.f));
}

TEST_P(MemoryLimit, FreesTheArenasOfBranchesThatHaveEnded) {
  const Body large = [](TestGraph& f, const Endpoints& in) {
    const Endpoint filled = f.Add("Fill", {f.Ints({3 * kFloatsInMegabyte}), in[0]});
    return Endpoints{f.Add("Max", {filled, f.Ints({0})})};
  };
  const Attribute branch = Define(g_, "large", {DT_INT32}, large);
  Endpoint value = count_;
  for (int i = 0; i < 4; ++i) {
    value = g_.Add(
        "If", {value, value},
        {{"then_branch", branch}, {"else_branch", branch}, {"Tout", DataTypeVector{DT_INT32}}});
  }
  ExpectEqual(Run(value, 3), Tensor(3));
}

TEST_P(MemoryLimit, LetsASmallBatchFollowOneThatFailed) {
  const Endpoint batch = g_.Add("Placeholder", {}, {{"dtype", DT_FLOAT}});
  const Endpoint first = g_.Add("Max", {g_.Add("ReverseV2", {batch, g_.Ints({0})}), g_.Ints({0})});
  const Endpoint result = g_.Add("Fill", {g_.Ints({3 * kFloatsInMegabyte}), first});
  const auto run = [&](int megabytes) {
    const Tensor fed(DT_FLOAT, {megabytes * kFloatsInMegabyte});
    return session_.Run({{batch.name(), fed}}, {result.name()}, {}, nullptr);
  };
  RUNNEL_EXPECT_ERROR(run(7), "RESOURCE_EXHAUSTED");
  RUNNEL_EXPECT_OK(run(1));
}

TEST_P(MemoryLimit, ForgetsTextThatALoopHasFreed) {
  const Endpoint table =
      g_.Add("MutableHashTableV2", {}, {{"key_dtype", DT_INT32}, {"value_dtype", DT_STRING}});
  const Body goes_on = [](TestGraph&, const Endpoints& in) { return Endpoints{in[0]}; };
  const Body insert = [](TestGraph& f, const Endpoints& in) {
    const Endpoint page = f.Const(Tensor(std::string(kMegabyte, 'x')));
    Node* const done = f.Add("LookupTableInsertV2", {in[1], f.Const(Tensor(0)), page}).node;
    return Endpoints{f.Add("Sub", {in[0], f.Const(Tensor(1))}, {}, {done}), in[1]};
  };
  const DataTypeVector types = {DT_INT32, DT_RESOURCE};
  const Endpoint left = g_.Add("While", {count_, table},
                               {{"cond", Define(g_, "goes_on", types, goes_on)},
                                {"body", Define(g_, "insert", types, insert)}});
  ExpectEqual(Run(left, 20), Tensor(0));
}

TEST_P(MemoryLimit, CountsPackedWeightsPatternsAndSets) {
  // Two columns are padded to a whole vector. Those that find no room are used as they are.
  const Endpoint rows =
      g_.Add("Fill", {g_.Ints({4, 1 << 15}), g_.Add("Cast", {count_}, {{"DstT", DT_FLOAT}})});
  const Endpoint product = g_.Add("MatMul", {rows, g_.Weights({1 << 15, 2})});
  const Endpoint large = Total(g_.Add("Fill", {FedShape(), Total(Total(product))}));
  RUNNEL_EXPECT_ERROR(Run(large, 7 * kFloatsInMegabyte), "RESOURCE_EXHAUSTED");

  const Endpoint matches =
      g_.Add("StaticRegexFullMatch", {g_.Add("AsString", {count_})}, {{"pattern", "\\pL{100}"}});
  Session small(g_.graph(), {.memory_limit = kMegabyte});
  RUNNEL_EXPECT_ERROR(small.Run({{count_.name(), Tensor(1)}}, {matches.name()}, {}, nullptr),
                      "RESOURCE_EXHAUSTED", "limit is 1048576");

  const Endpoint numbers = g_.Add("Range", {g_.Const(Tensor(0)), count_, g_.Const(Tensor(1))});
  // Integers that lie close together would need no hash table.
  const Endpoint scattered = g_.Add("Mul", {numbers, g_.Const(Tensor(1000))});
  RUNNEL_EXPECT_ERROR(Run(g_.Add("Unique", {scattered}), 220'000), "RESOURCE_EXHAUSTED", "Unique");
}

TEST_P(MemoryLimit, WeightsThatFindNoRoomGiveTheSameBits) {
  for (const int64_t rows : {1, 2, 7, 50}) {
    for (const int64_t depth : {128, 700}) {
      TestGraph g;
      const Endpoint product = g.Add("MatMul", {g.Feed({rows, depth}), g.Weights({depth, 130})});
      const Endpoint scaled = g.Add("Mul", {product, g.Weights({130})});
      const Endpoints y = {g.Add("BiasAdd", {scaled, g.Weights({130})})};
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto packed, g.Run(y));
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto plain,
                                  g.Run(y, {.num_threads = GetParam(), .memory_limit = 60'000}));
      ExpectEqual(plain[0], packed[0]);
    }
  }
}

TEST_P(MemoryLimit, HoldsForATableThatOutlivesItsSession) {
  const Endpoint table =
      g_.Add("MutableHashTableV2", {}, {{"key_dtype", DT_INT32}, {"value_dtype", DT_STRING}});
  const Endpoint insert = g_.Add("LookupTableInsertV2", {table, count_, Page()});
  RUNNEL_ASSERT_OK(RunForEffect(insert, 0));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor handle, Run(table, 0));
  RUNNEL_ASSERT_OK(session_.Close());
  Session other(g_.graph());
  absl::Status status;
  for (int key = 1; key < 9 && status.ok(); ++key) {
    status = other.Run({{table.name(), handle}, {count_.name(), Tensor(key)}}, {},
                       {insert.node->name()}, nullptr);
  }
  RUNNEL_EXPECT_ERROR(status, "RESOURCE_EXHAUSTED");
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
