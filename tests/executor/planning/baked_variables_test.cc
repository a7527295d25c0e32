// Variables that plans take for constants: their packed form, replicas, and baking after writes.

#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/load/live_bytes.h"

namespace runnel::test {
namespace {

// Sizes that fill no whole panel.
constexpr int64_t kDepth = 523, kColumns = 1031;
constexpr int64_t kWeightBytes = kDepth * kColumns * sizeof(float);

// The parameter says whether the product transposes the weights.
class BakedVariableTest : public ::testing::TestWithParam<bool> {
 protected:
  Tensor Weights(uint64_t seed) const { return RandomTensor(DT_FLOAT, shape_, seed); }
  void Write(const Session& session, const char* op, const Tensor& value) {
    const Endpoint write = g_.Add(op, {handle_, value_});
    RUNNEL_ASSERT_OK(session.Run({{value_.name(), value}}, {}, {write.node->name()}, nullptr));
  }
  Tensor Fetch(const Session& session, const Endpoint& fetch, int64_t rows = 3) const {
    std::vector<Tensor> out;
    RUNNEL_EXPECT_OK(session.Run({{x_.name(), RandomTensor(DT_FLOAT, {rows, kDepth}, 1)}},
                                 {fetch.name()}, {}, &out));
    return out.at(0);
  }
  void ExpectProductWith(const Session& session, const Tensor& weights) {
    const Session plain(g_.graph(), {.optimize = false});
    Write(plain, "AssignVariableOp", weights);
    for (const int64_t rows : {1, 3, 40})
      ExpectClose(Fetch(plain, y_, rows), Fetch(session, y_, rows), 1e-4, 1e-5);
  }
  bool IsBaked(const Callable& call) const {
    Profile profile;
    RUNNEL_EXPECT_OK(call.Run({Tensor(DT_FLOAT, {40, kDepth})}, nullptr, {}, &profile));
    return std::ranges::count(profile.events, "ReadVariableOp", &Profile::Event::op) == 0;
  }

  const TensorShape shape_ =
      GetParam() ? TensorShape{kColumns, kDepth} : TensorShape{kDepth, kColumns};
  TestGraph g_;
  const Endpoint handle_ = g_.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", shape_}});
  const Endpoint value_ = g_.Add("Placeholder", {}, {{"dtype", DT_FLOAT}});
  const Endpoint read_ = g_.Add("ReadVariableOp", {handle_}, {{"dtype", DT_FLOAT}});
  const Endpoint x_ =
      g_.Add("Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({-1, kDepth})}});
  const Endpoint y_ = g_.Add("MatMul", {x_, read_}, {{"transpose_b", GetParam()}});
  const Session session_{g_.graph(), {.num_threads = 1}};
};
INSTANTIATE_TEST_SUITE_P(Transposed, BakedVariableTest, ::testing::Bool());

TEST_P(BakedVariableTest, IsHeldOnceAlsoByReplicas) {
  const int64_t before = LiveBytes();
  Write(session_, "AssignVariableOp", Weights(1));
  const std::unique_ptr<Session> early = session_.Replicate({.num_threads = 1}).value();
  for (const int64_t rows : {1, 3, 8}) Fetch(session_, y_, rows);
  const std::unique_ptr<Session> late = session_.Replicate({.num_threads = 1}).value();
  ExpectEqual(Fetch(*early, y_), Fetch(*late, y_), Tolerance::kNone);
  EXPECT_LT(LiveBytes() - before, kWeightBytes * 3 / 2);
}

// A function's results wait for its reads, and a read may wait for a check.
TEST_P(BakedVariableTest, IsNotUnpackedForControlEdges) {
  const Endpoint is_small = g_.Add("Less", {g_.Add("Size", {x_}), g_.Const(Tensor(2000))});
  Node* const check = g_.Add("Assert", {is_small, is_small}).node;
  const Endpoint late = g_.Add("ReadVariableOp", {handle_}, {{"dtype", DT_FLOAT}}, {check});
  const Endpoint late_y = g_.Add("MatMul", {x_, late}, {{"transpose_b", GetParam()}});
  Node* const other = g_.Add("Softmax", {x_}).node;
  Write(session_, "AssignVariableOp", Weights(1));
  const Tensor expected = Fetch(session_, y_);
  const int64_t before = LiveBytes();
  for (const Endpoint& y : {g_.Add("Identity", {y_}, {}, {read_.node}),
                            g_.Add("Identity", {y_}, {}, {read_.node, other}),
                            g_.Add("Identity", {late_y}, {}, {late.node})}) {
    const std::unique_ptr<Session> tight =
        session_.Replicate({.num_threads = 1, .memory_limit = kWeightBytes / 2}).value();
    ExpectEqual(Fetch(*tight, y), expected);
    EXPECT_LT(LiveBytes() - before, kWeightBytes / 2);
  }
  RUNNEL_EXPECT_ERROR(
      session_.Run({{x_.name(), Tensor(DT_FLOAT, {4, kDepth})}}, {late_y.name()}, {}, nullptr),
      "Assert");
}

TEST_P(BakedVariableTest, IsReadAndUpdatedAfterItWasPacked) {
  Write(session_, "AssignVariableOp", Weights(1));
  ExpectProductWith(session_, Weights(1));
  EXPECT_TRUE(internal::SameBits(Fetch(session_, read_), Weights(1)));
  Write(session_, "AssignVariableOp", Weights(2));
  ExpectProductWith(session_, Weights(2));
  Write(session_, "AssignSubVariableOp", Weights(2));
  ExpectEqual(Fetch(session_, y_), Tensor(DT_FLOAT, {3, kColumns}));
}

TEST_P(BakedVariableTest, AWriteToAReplicaOrItsOriginalChangesOnlyThatOne) {
  Write(session_, "AssignVariableOp", Weights(1));
  const std::unique_ptr<Session> first = session_.Replicate().value();
  Write(session_, "AssignSubVariableOp", Weights(1));
  ExpectProductWith(*first, Weights(1));
  const std::unique_ptr<Session> second = first->Replicate().value();
  Write(*first, "AssignVariableOp", Weights(2));
  ExpectProductWith(*first, Weights(2));
  ExpectProductWith(*second, Weights(1));
}

TEST_P(BakedVariableTest, IsBakedAgainOnceItsWritesPause) {
  const Callable call = session_.Prepare({x_}, {y_}, {}).value();
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 6; ++i) Write(session_, "AssignVariableOp", Weights(i)), IsBaked(call);
    ASSERT_FALSE(IsBaked(call));
    int runs = 0;
    while (!IsBaked(call)) ASSERT_LT(++runs, 50);
    for (int i = 0; i < 50; ++i) ASSERT_TRUE(IsBaked(call));
    ExpectProductWith(session_, Weights(5));
  }
}

}  // namespace
}  // namespace runnel::test
