// Loops whose iterations run side by side.

#include <set>

#include "runnel/executor/profile.h"
#include "runnel/graph/lowering/independent_loop.h"
#include "runnel/tests/executor/test_functions.h"

namespace runnel::test {
namespace {

const AttrMap kOfFloats = {{"element_dtype", DT_FLOAT}};

class StagedLoopTest : public ::testing::Test {
 protected:
  using RowFunction = std::function<Endpoint(TestGraph&, const Endpoint& row, const Endpoint& i)>;

  StagedLoopTest() { AllowManyThreads(); }

  // Applies `step` to a counter, `count` and `state`, for as long as the counter is below `count`.
  // `step` gives the next state. The loop's outputs are all three.
  Node* For(int count, const Endpoints& state, const Body& step) {
    return For(g_, g_.Const(Tensor(count)), state, step);
  }
  Node* For(TestGraph& g, const Endpoint& count, const Endpoints& state, const Body& step) {
    return CountedLoop(g_, std::to_string(++loops_), g, count, state, step);
  }

  static Endpoint Any(TestGraph& g) { return g.Const(Tensor(-1)); }
  Endpoint Stack(const Endpoint& list) {
    return g_.Add("TensorListStack", {list, Any(g_)}, kOfFloats);
  }

  // As tf.map_fn. The list of results has `length` elements.
  Endpoint Map(const Tensor& rows, const RowFunction& function, std::optional<int> length = {}) {
    const int count = rows.dim_size(0);
    const Endpoints lists = {
        g_.Add("TensorListFromTensor", {g_.Feed(rows), Any(g_)}),
        g_.Add("TensorListReserve", {Any(g_), g_.Const(Tensor(length.value_or(count)))},
               kOfFloats)};
    Node* loop = For(count, lists, [&](TestGraph& f, const Endpoints& in) {
      const Endpoint row = f.Add("TensorListGetItem", {in[2], in[0], Any(f)}, kOfFloats);
      return Endpoints{in[2], f.Add("TensorListSetItem", {in[3], in[0], function(f, row, in[0])})};
    });
    return Stack({loop, 3});
  }

  Endpoint Array(int size) {
    return g_.Add("TensorArrayV3", {g_.Const(Tensor(size))},
                  {{"dtype", DT_FLOAT}, {"clear_after_read", false}});
  }

  bool IsIndependent(const Endpoint& fetch) const {
    std::vector<internal::Feed> feeds;
    for (const Endpoint& feed : g_.feeds()) feeds.push_back({feed, feed.type()});
    const internal::Subgraph lowered = ExtractSubgraph(*g_.graph(), feeds, {fetch}, {}).value();
    return std::ranges::any_of(lowered.graph->nodes(), [](const Node* node) {
      return node->type_string() == "_Loop" && AsIndependentLoop(*internal::SpecOf(*node).region);
    });
  }

  // The same bits, or the same error, as the plain loop gives.
  void ExpectSameAsInOrder(const Endpoints& fetches) const {
    const auto want = g_.Run(fetches, {.num_threads = 1, .optimize = false});
    for (const int threads : {1, 2, 5}) {
      const auto got = g_.Run(fetches, {.num_threads = threads});
      ASSERT_EQ(got.status(), want.status());
      for (size_t i = 0; got.ok() && i < fetches.size(); ++i) {
        ExpectEqual((*got)[i], (*want)[i], Tolerance::kNone);
      }
    }
  }

  static Endpoint Square(TestGraph& f, const Endpoint& row, const Endpoint&) {
    return f.Add("MatMul", {row, row});
  }
  // The row, unless `i` is `first` or more.
  static Endpoint FailFrom(int first, TestGraph& f, const Endpoint& row, const Endpoint& i) {
    const Endpoint table = f.Const(Tensor(DT_FLOAT, {first}));
    return f.Add("AddV2", {row, f.Add("GatherV2", {table, i, f.Const(Tensor(0))})});
  }

  TestGraph g_;
  int loops_ = 0;
};

TEST_F(StagedLoopTest, AMapGivesTheBitsOfThePlainLoop) {
  for (const int count : {0, 1, 3, 1024, 2100}) {
    const Endpoint y = Map(RandomTensor(DT_FLOAT, {count, 8, 8}, 1), Square);
    EXPECT_TRUE(IsIndependent(y));
    ExpectSameAsInOrder({y, {y.node->input(0).node, 0}});
  }
}

TEST_F(StagedLoopTest, OtherThreadsTakeIterations) {
  const Endpoint y = Map(RandomTensor(DT_FLOAT, {1000, 32, 32}, 1), Square);
  const Session session(g_.graph(), {.num_threads = 2});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session.Prepare(g_.feeds(), {y}, {}));
  std::set<int> threads;
  for (int run = 0; run < 20000 && threads.size() < 2; ++run) {
    Profile profile;
    RUNNEL_ASSERT_OK(call.Run(g_.feed_values(), nullptr, {}, &profile));
    for (const auto& event : profile.events) {
      if (event.op == "MatMul" && !event.is_assist) threads.insert(event.thread);
    }
  }
  EXPECT_EQ(threads.size(), 2);
}

TEST_F(StagedLoopTest, AResultIsNotOverwrittenByTheNextRun) {
  const Endpoint y = Map(RandomTensor(DT_FLOAT, {40, 32, 32}, 1), Square);
  const Session session(g_.graph(), {.num_threads = 3});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session.Prepare(g_.feeds(), {y}, {}));
  std::vector<Tensor> first, second;
  RUNNEL_ASSERT_OK(call.Run(g_.feed_values(), &first));
  RUNNEL_ASSERT_OK(call.Run({RandomTensor(DT_FLOAT, {40, 32, 32}, 2)}, &second));
  ExpectEqual(first[0], g_.Run({y}).value()[0], Tolerance::kNone);
}

TEST_F(StagedLoopTest, TheFirstErrorIsThatOfThePlainLoop) {
  const auto fails = [](TestGraph& f, const Endpoint& row, const Endpoint& i) {
    return FailFrom(20, f, Square(f, row, i), i);
  };
  const Tensor rows = RandomTensor(DT_FLOAT, {60, 32, 32}, 1);
  const Endpoint in_work = Map(rows, fails, 21), in_write = Map(rows, fails, 19);
  RUNNEL_EXPECT_ERROR(g_.Run({in_work}), "GatherV2", "20");
  RUNNEL_EXPECT_ERROR(g_.Run({in_write}), "TensorListSetItem", "index 19");
  ExpectSameAsInOrder({in_work});
  ExpectSameAsInOrder({in_write});
}

TEST_F(StagedLoopTest, AnEndlessIterationAfterAFailedOneIsGivenUp) {
  // Iteration 0 takes a while and then fails. Each later one would take hours.
  const auto spin = [&](TestGraph& f, const Endpoint& row, const Endpoint& i) {
    const Endpoint more = f.Add("Mul", {f.Add("Sign", {i}), f.Const(Tensor(2000000000))});
    const Endpoint count = f.Add("AddV2", {more, f.Const(Tensor(200))});
    Node* inner = For(f, count, {row}, [](TestGraph& h, const Endpoints& in) {
      return Endpoints{h.Add("Tanh", {h.Add("MatMul", {in[2], in[2]})})};
    });
    return FailFrom(1, f, {inner, 2}, f.Add("AddV2", {{inner, 0}, i}));
  };
  const Endpoint y = Map(RandomTensor(DT_FLOAT, {8, 64, 64}, 1), spin);
  for (const int threads : {2, 4}) {
    const Session session(g_.graph(), {.num_threads = threads});
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session.Prepare(g_.feeds(), {y}, {}));
    // A team goes through every second loop backwards.
    for (int run = 0; run < 2; ++run) {
      const RunOptions limit = {.deadline = RunOptions::Clock::now() + std::chrono::minutes(1)};
      RUNNEL_EXPECT_ERROR(call.Run(g_.feed_values(), nullptr, limit), "GatherV2", "200");
    }
  }
}

TEST_F(StagedLoopTest, ADeadlineStopsAnEndlessOne) {
  const Endpoint list = g_.Add("EmptyTensorList", {Any(g_), Any(g_)}, kOfFloats);
  Node* loop = For(INT32_MAX, {g_.Feed({64, 64}), list}, [](TestGraph& f, const Endpoints& in) {
    const Endpoint sum = f.Add("Sum", {Square(f, in[2], in[0]), f.Ints({0, 1})});
    return Endpoints{in[2], f.Add("TensorListPushBack", {in[3], sum})};
  });
  ASSERT_TRUE(IsIndependent({loop, 3}));
  const RunOptions soon = {.deadline = RunOptions::Clock::now() + std::chrono::milliseconds(20)};
  RUNNEL_EXPECT_ERROR(g_.Run({{loop, 3}}, {.num_threads = 3}, soon), "DEADLINE_EXCEEDED");
}

TEST_F(StagedLoopTest, TensorArraysAreReadAndWrittenInOrder) {
  constexpr int kCount = 30;
  const Endpoint from = Array(kCount), to = Array(kCount);
  const Endpoint all =
      g_.Add("Range", {g_.Const(Tensor(0)), g_.Const(Tensor(kCount)), g_.Const(Tensor(1))});
  const Endpoint filled =
      g_.Add("TensorArrayScatterV3", {from, all, g_.Feed({kCount, 40, 40}), {from.node, 1}});
  Node* loop = For(kCount, {from, filled, to, {to.node, 1}}, [](TestGraph& f, const Endpoints& in) {
    const Endpoint row = f.Add("TensorArrayReadV3", {in[2], in[0], in[3]}, {{"dtype", DT_FLOAT}});
    const Endpoint flow = f.Add("TensorArrayWriteV3", {in[4], in[0], Square(f, row, in[0]), in[5]});
    return Endpoints{in[2], in[3], in[4], flow};
  });
  const Endpoint y = g_.Add("TensorArrayGatherV3", {to, all, {loop, 5}}, {{"dtype", DT_FLOAT}});
  EXPECT_TRUE(IsIndependent(y));
  RUNNEL_EXPECT_OK(g_.Run({y}));
  ExpectSameAsInOrder({y});
}

TEST_F(StagedLoopTest, AnArrayThatIsBothReadAndWrittenKeepsThePlainLoop) {
  const Endpoint array = Array(6);
  const Endpoint first = g_.Add(
      "TensorArrayWriteV3", {array, g_.Const(Tensor(0)), g_.Feed(Tensor(1.f)), {array.node, 1}});
  Node* loop = For(5, {array, first, array, first}, [](TestGraph& f, const Endpoints& in) {
    const Endpoint last = f.Add("TensorArrayReadV3", {in[2], in[0], in[3]}, {{"dtype", DT_FLOAT}});
    const Endpoint next = f.Add("AddV2", {in[0], f.Const(Tensor(1))});
    const Endpoint twice = f.Add("AddV2", {last, last});
    return Endpoints{in[2], in[3], in[4], f.Add("TensorArrayWriteV3", {in[4], next, twice, in[5]})};
  });
  const Endpoint y =
      g_.Add("TensorArrayReadV3", {array, g_.Const(Tensor(5)), {loop, 5}}, {{"dtype", DT_FLOAT}});
  EXPECT_TRUE(IsIndependent(y));
  ExpectEqual(g_.Run({y}).value()[0], Tensor(32.f));
}

TEST_F(StagedLoopTest, ALoopThatSeesEarlierResultsIsNotIndependent) {
  const Endpoint list = g_.Add("TensorListFromTensor", {g_.Feed({5, 2}), Any(g_)});
  Node* scan = For(5, {list}, [](TestGraph& f, const Endpoints& in) {
    const Endpoint first =
        f.Add("TensorListGetItem", {in[2], f.Const(Tensor(0)), Any(f)}, kOfFloats);
    return Endpoints{f.Add("TensorListSetItem", {in[2], in[0], f.Add("Neg", {first})})};
  });
  Node* recurrent = For(5, {list, g_.Feed({2})}, [](TestGraph& f, const Endpoints& in) {
    const Endpoint state = f.Add("Tanh", {in[3]});
    return Endpoints{f.Add("TensorListSetItem", {in[2], in[0], state}), state};
  });
  for (Node* loop : {scan, recurrent}) {
    EXPECT_FALSE(IsIndependent({loop, 2}));
    ExpectSameAsInOrder({Stack({loop, 2})});
  }
}

TEST_F(StagedLoopTest, ARandomStreamKeepsItsOrder) {
  const auto noise = [](TestGraph& f, const Endpoint&, const Endpoint&) {
    return f.Add("RandomUniform", {f.Ints({4000})}, {{"dtype", DT_FLOAT}, {"seed", 1}});
  };
  const Endpoint y = Map(RandomTensor(DT_FLOAT, {20, 1}, 1), noise);
  EXPECT_FALSE(IsIndependent(y));
  ExpectSameAsInOrder({y});
}

}  // namespace
}  // namespace runnel::test
