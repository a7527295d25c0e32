// What a session keeps for speed is bounded by bytes, and what it is using stays.

#include "runnel/tensor/buffer.h"
#include "runnel/tests/executor/test_functions.h"
#include "runnel/tests/load/live_bytes.h"
#include "runnel/tests/load/probe.h"

namespace runnel::test {
namespace {

constexpr int kMegabyte = 1 << 20;
constexpr int kFloatsInMegabyte = kMegabyte / sizeof(float);

class CacheBytes : public ::testing::Test {
 protected:
  // A node whose kernels hold so much memory, which those with the same `key` of their length
  // share.
  static Endpoint Ballast(TestGraph& g, const Endpoint& x, int megabytes,
                          std::function<int64_t(int64_t)> key = std::identity()) {
    const auto prepare = [=](internal::KernelSetup& s) {
      return s.Shared<internal::Buffer>(
          internal::Text(s.node_name(), "/", key(s.input(0).num_elements())), {},
          [&] { return internal::Buffer::Allocate(size_t{1} * megabytes * kMegabyte); });
    };
    return Probe(g, x, {.prepare = prepare});
  }
  // A result that needs so much of the arena.
  Endpoint Roomy(const Endpoint& shape) {
    const Endpoint filled = g_.Add("Fill", {shape, g_.Add("Max", {x_, g_.Ints({0})})});
    return g_.Add("Max", {filled, g_.Ints({0})});
  }

  void Run(const Endpoint& fetch, int64_t length) {
    RUNNEL_ASSERT_OK(
        session_.Run({{x_.name(), Tensor(DT_FLOAT, {length})}}, {fetch.name()}, {}, nullptr));
  }
  int64_t MegabytesGained() const { return (LiveBytes() - start_) / kMegabyte; }

  TestGraph g_;
  const Endpoint x_ =
      g_.Add("Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({-1})}});
  const Session session_{g_.graph(), {.num_threads = 1}};
  const int64_t start_ = LiveBytes();
  int plans_ = 0;
};

TEST_F(CacheBytes, FoldedConstantsOfOldLengthsAreDropped) {
  const Endpoint size =
      g_.Add("ConcatV2", {g_.Add("Shape", {x_}), g_.Ints({-1}), g_.Const(Tensor(0))});
  const Endpoint positions = g_.Add("Slice", {g_.Weights({512, 2}), g_.Ints({0, 0}), size});
  Endpoint y = g_.Add("Reshape", {x_, g_.Ints({-1, 1})});
  for (int i = 0; i < 8; ++i) {
    y = g_.Add("Mul", {y, g_.Add("MatMul", {positions, g_.Weights({2, 512})})});
  }
  for (int length = 512; length > 472; --length) Run(y, length);  // 8 MB each.
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, PackedFormsOfOldLengthsAreDropped) {
  const Endpoint y = Ballast(g_, x_, 10);
  for (int length = 1; length < 60; ++length) Run(y, length);
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, ACallableIsBoundedAfterItsSessionHasGone) {
  const Endpoint y = Ballast(g_, x_, 10);
  const Callable call = Session(g_.graph()).Prepare({x_}, {y}, {}).value();
  for (int length = 1; length < 60; ++length) {
    RUNNEL_ASSERT_OK(call.Run({Tensor(DT_FLOAT, {length})}, nullptr));
  }
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, ThePlansOfBodiesCountForThePlanAroundThem) {
  const Body heavy = [](TestGraph& f, const Endpoints& in) {
    return Endpoints{Ballast(f, in[0], 10)};
  };
  const Attribute branch = Define(g_, "heavy", {DT_FLOAT}, heavy);
  const Endpoint y = g_.Add(
      "If", {x_, x_},
      {{"then_branch", branch}, {"else_branch", branch}, {"Tout", DataTypeVector{DT_FLOAT}}});
  for (int length = 1; length < 60; ++length) Run(y, length);
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, KernelVariantsAreBoundedAndCountForTheirPlan) {
  const Endpoint shape = g_.Add("Placeholder", {}, {{"dtype", DT_INT32}});
  const Endpoint y = Ballast(g_, g_.Add("Fill", {shape, g_.Add("Max", {x_, g_.Ints({0})})}), 10);
  const auto run = [&](int64_t length, int32_t size) {
    RUNNEL_ASSERT_OK(session_.Run(
        {{x_.name(), Tensor(DT_FLOAT, {length})}, {shape.name(), AsTensor<int32_t>({size})}},
        {y.name()}, {}, nullptr));
  };
  for (int size = 1; size < 20; ++size) run(1, size);
  EXPECT_LT(MegabytesGained(), 64);
  for (int size = 20; size < 60; ++size) run(size, size);
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, ShapesThatWereWarmedUpNeedNoPlanning) {
  const CallableOptions names = {.feeds = {x_.name()},
                                 .fetches = {CountPlans(g_, x_, plans_).name()},
                                 .warm_shapes = {{TensorShape({3})}, {TensorShape({8})}}};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session_.Prepare(names));
  EXPECT_EQ(plans_, 2);
  for (const int length : {8, 3}) RUNNEL_ASSERT_OK(call.Run({Tensor(DT_FLOAT, {length})}, nullptr));
  EXPECT_EQ(plans_, 2);
}

TEST_F(CacheBytes, OldProgramsAreDropped) {
  const Endpoint fixed = g_.Feed({1});
  for (int i = 0; i < 40; ++i) {
    RUNNEL_ASSERT_OK(session_.Run({{fixed.name(), g_.feed_values()[0]}},
                                  {Ballast(g_, fixed, 10).name()}, {}, nullptr));
  }
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, TheArenasOfOldProgramsAreDropped) {
  for (int i = 0; i < 24; ++i) Run(Roomy(g_.Ints({10 * kFloatsInMegabyte})), 1);
  EXPECT_LT(MegabytesGained(), 128);
}

TEST_F(CacheBytes, TheArenaOfOneHugeBatchIsDropped) {
  const Endpoint y = Roomy(g_.Add("Mul", {g_.Add("Shape", {x_}), g_.Ints({kFloatsInMegabyte})}));
  const Endpoint both = g_.Add("AddV2", {y, Ballast(g_, x_, 2)});
  Run(both, 100);
  EXPECT_GE(MegabytesGained(), 100);
  for (int length = 1; length < 10; ++length) Run(both, length);
  EXPECT_LT(MegabytesGained(), 64);
}

TEST_F(CacheBytes, WhatAllPlansShareDropsNone) {
  const Endpoint shared = Ballast(g_, x_, 300, [](int64_t) { return 0; });
  const Endpoint y = CountPlans(g_, Ballast(g_, shared, 1), plans_);
  for (int i = 0; i < 90; ++i) Run(y, 1 + i % 30);
  EXPECT_EQ(plans_, 30);
}

TEST_F(CacheBytes, AFewHeavyPlansStayWarm) {
  const Endpoint y = CountPlans(g_, Ballast(g_, x_, 70), plans_);
  for (int i = 0; i < 12; ++i) Run(y, 1 + i % 4);
  EXPECT_EQ(plans_, 4);
}

TEST_F(CacheBytes, ManyProgramsOverTheirOwnPackedWeightsStayWarm) {
  const Endpoint rows = g_.Add("Reshape", {x_, g_.Ints({-1, 2048})});
  Endpoints heads;
  for (int i = 0; i < 10; ++i) {  // 16 MB each.
    const Endpoint weights = g_.Const(Tensor(DT_FLOAT, {2048, 2048 + i}));
    heads.push_back(CountPlans(g_, g_.Add("MatMul", {rows, weights}), plans_));
  }
  for (int i = 0; i < 20; ++i) Run(heads[i % 10], 2 * 2048);
  EXPECT_EQ(plans_, 10);
}

TEST_F(CacheBytes, ACallableKeepsItsPlanWhateverElseRuns) {
  const Callable call =
      session_.Prepare({x_}, {CountPlans(g_, Ballast(g_, x_, 100), plans_)}, {}).value();
  for (int i = 0; i < 20; ++i) {
    if (i % 10 == 0) {
      RUNNEL_ASSERT_OK(call.Run({Tensor(DT_FLOAT, {1})}, nullptr));
    }
    Run(Ballast(g_, x_, 10), 1);
  }
  EXPECT_EQ(plans_, 1);
}

}  // namespace
}  // namespace runnel::test
