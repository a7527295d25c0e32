#include "runnel/executor/session.h"

#include "google/protobuf/text_format.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

GraphDef Parse(const std::string& text) {
  GraphDef graph;
  EXPECT_TRUE(
      google::protobuf::TextFormat::ParseFromString("versions { producer: 27 }" + text, &graph));
  return graph;
}

std::string FloatNode(const std::string& name, const std::string& op, const std::string& inputs) {
  return "node { name: '" + name + "' op: '" + op + "' input: [" + inputs +
         "] attr { key: 'T' value { type: DT_FLOAT } } }";
}

// twice = x + x, where x has shape [?,2].
class SessionTest : public ::testing::Test {
 protected:
  void SetUp() override {
    RUNNEL_ASSERT_OK(session_.Create(Parse(FloatNode("twice", "AddV2", "'x', 'x'") + R"(
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
               attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 2 } } } } })")));
  }

  Session session_;
  const Tensor x_ = AsTensor<float>({1, 2}, {1, 2});
  std::vector<Tensor> out_;
};

TEST_F(SessionTest, RunsByNames) {
  RUNNEL_ASSERT_OK(session_.Run({{"x", x_}}, {"twice:0", "x"}, {"twice"}, &out_));
  ASSERT_EQ(out_.size(), 2);
  ExpectEqual(out_[0], AsTensor<float>({2, 4}, {1, 2}));
  ExpectEqual(out_[1], x_);
}

TEST_F(SessionTest, ExtendAddsNodesThatUseTheOldOnes) {
  RUNNEL_ASSERT_OK(session_.Extend(Parse(FloatNode("square", "Mul", "'twice', 'twice'"))));
  RUNNEL_ASSERT_OK(session_.Run({{"x", x_}}, {"square"}, {}, &out_));
  ExpectEqual(out_[0], AsTensor<float>({4, 16}, {1, 2}));
}

TEST_F(SessionTest, AFailedExtendAddsNothing) {
  RUNNEL_EXPECT_ERROR(
      session_.Extend(Parse(FloatNode("fresh", "Relu", "'x'") + FloatNode("twice", "Relu", "'x'"))),
      "twice");
  RUNNEL_EXPECT_ERROR(session_.Run({{"x", x_}}, {"fresh"}, {}, &out_), "no tensor \"fresh\"");
  RUNNEL_EXPECT_ERROR(session_.Create(GraphDef()), "has a graph already");
}

TEST_F(SessionTest, AnyTensorMayBeFedEvenThatOfAnUnknownOp) {
  RUNNEL_ASSERT_OK(session_.Extend(
      Parse("node { name: 'it' op: 'IteratorGetNext' }" + FloatNode("y", "Relu", "'it:1'"))));
  RUNNEL_EXPECT_ERROR(session_.Run({}, {"y"}, {}, &out_), "IteratorGetNext");
  RUNNEL_ASSERT_OK(
      session_.Run({{"it:1", Tensor(-1.0f)}, {"twice", Tensor(5.0f)}}, {"y", "twice"}, {}, &out_));
  ExpectEqual(out_[0], Tensor(0.0f));
  ExpectEqual(out_[1], Tensor(5.0f));
}

TEST_F(SessionTest, ABadFeedIsNamedWithBothValues) {
  const auto run = [&](const Session::NamedTensors& feeds) {
    return session_.Run(feeds, {"twice"}, {}, &out_);
  };
  RUNNEL_EXPECT_ERROR(run({}), "\"x\"", "needs a feed", "float", "[?,2]");
  RUNNEL_EXPECT_ERROR(run({{"x", Tensor(DT_INT32, {1, 2})}}), "\"x:0\"", "float", "int32");
  RUNNEL_EXPECT_ERROR(run({{"x", Tensor(DT_FLOAT, {1, 3})}}), "[?,2]", "[1,3]");
  RUNNEL_EXPECT_ERROR(run({{"x", Tensor()}}), "not initialised");
  RUNNEL_EXPECT_ERROR(run({{"x", x_}, {"x:0", x_}}), "fed twice");
  RUNNEL_EXPECT_OK(run({{"x", x_}}));
}

TEST_F(SessionTest, AMistypedNameGetsASuggestion) {
  out_.resize(1);
  RUNNEL_EXPECT_ERROR(session_.Run({{"x", x_}}, {"twise"}, {}, &out_), "did you mean \"twice\"?");
  EXPECT_TRUE(out_.empty());
  RUNNEL_EXPECT_ERROR(session_.Run({{"x", x_}}, {}, {"Twice"}, nullptr), "did you mean \"twice\"?");
  RUNNEL_EXPECT_ERROR(session_.Run({{"x", x_}}, {"twice:1"}, {}, &out_), "twice:1", "1 output");
}

TEST_F(SessionTest, ACallableServesEveryBatchSizeAndOutlivesItsSession) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable twice, session_.Prepare({{"x"}, {"twice"}}));
  RUNNEL_ASSERT_OK(session_.Close());
  RUNNEL_EXPECT_ERROR(session_.Run({{"x", x_}}, {"twice"}, {}, &out_), "closed");
  // More sizes than plans are kept, and then the first ones again.
  for (int i = 0; i < 1200; ++i) {
    const int64_t batch = i % 1100;
    RUNNEL_ASSERT_OK(twice.Run({IotaTensor(DT_FLOAT, {batch, 2})}, &out_));
    ASSERT_EQ(out_[0].shape(), TensorShape({batch, 2}));
    ASSERT_TRUE(batch == 0 || out_[0].matrix<float>()(batch - 1, 1) == 4 * batch - 2);
  }
  RUNNEL_EXPECT_ERROR(twice.Run({}, &out_), "takes 1 feeds, got 0");
}

TEST_F(SessionTest, AReplicaRunsTheSameGraphAndNeitherCanBeExtended) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto replica, session_.Replicate({.num_threads = 1}));
  EXPECT_EQ(replica->graph(), session_.graph());
  RUNNEL_EXPECT_ERROR(session_.Extend(GraphDef()), "shared with a replica");
  RUNNEL_EXPECT_ERROR(Session().Replicate(), "no graph");
}

TEST_F(SessionTest, WarmingUpChecksItsShapesAsARunDoes) {
  RUNNEL_EXPECT_ERROR(session_.Prepare({{"x"}, {"twice"}, {}, {{{4, 3}}}}), "[?,2]", "[4,3]");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable call, session_.Prepare({{"x"}, {"twice"}}));
  RUNNEL_EXPECT_ERROR(call.WarmUp({}), "takes 1 feeds, got 0");
  RUNNEL_EXPECT_ERROR(Callable().WarmUp({}), "empty");
}

TEST_F(SessionTest, OutputsMayBeFedBackFromTheSameVector) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable twice, session_.Prepare({{"x"}, {"twice"}}));
  out_ = {x_};
  for (int i = 0; i < 3; ++i) RUNNEL_ASSERT_OK(twice.Run(out_, &out_));
  ExpectEqual(out_[0], AsTensor<float>({8, 16}, {1, 2}));
}

TEST(EmptySessionTest, SaysWhatIsMissing) {
  RUNNEL_EXPECT_ERROR(Session().Run({}, {"x"}, {}, nullptr), "no graph");
  RUNNEL_EXPECT_ERROR(Session({.num_threads = -2}).Create(GraphDef()), "-2");
}

TEST(FeedsTest, AControlEdgeStillRunsANodeWhoseOutputIsFed) {
  TestGraph g;
  const Endpoint x = g.Feed(AsTensor<int32_t>({0}));
  const Endpoint check = g.Add("Div", {x, x});
  const Endpoint y = g.Add("Neg", {x}, {}, {x.node, check.node});
  RUNNEL_EXPECT_ERROR(
      Session(g.graph()).Run({{x.name(), g.feed_values()[0]}, {check.name(), Tensor(1)}},
                             {y.name()}, {}, nullptr),
      "zero");
}

TEST(FeedsTest, ADefaultServesUntilItIsFed) {
  TestGraph g;
  const Endpoint size =
      g.Add("PlaceholderWithDefault", {g.Ints({3})}, {{"shape", PartialShape({1})}});
  const Endpoint ones = g.Add("Fill", {size, g.Feed(Tensor(1.0f))});
  EXPECT_EQ(g.Run({ones})->at(0).shape(), TensorShape({3}));
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(Session(g.graph()).Run(
      {{g.feeds()[0].name(), Tensor(1.0f)}, {size.name(), AsTensor<int32_t>({2})}}, {ones.name()},
      {}, &out));
  ExpectEqual(out[0], AsTensor<float>({1, 1}));
}

TEST(FeedsTest, ADefaultMustFitTheDeclaredShape) {
  TestGraph g;
  const Endpoint distinct = g.Add("Unique", {g.Feed(AsTensor<int32_t>({1, 1, 2}))});
  const auto declared = [&](int64_t size) {
    return g.Add("PlaceholderWithDefault", {distinct}, {{"shape", PartialShape({size})}});
  };
  RUNNEL_EXPECT_OK(g.Run({declared(2)}));
  RUNNEL_EXPECT_ERROR(g.Run({declared(3)}), "[2]", "[3]");
}

TEST(ResultsTest, ShareMemoryWithNothing) {
  TestGraph g;
  const Endpoint x = g.Feed({2, 2});
  const Endpoint w = g.Weights({2, 2});
  const Endpoint y = g.Add("AddV2", {x, w});
  const Endpoints fetches = {
      x, w, y, y, g.Add("Reshape", {y, g.Ints({4})}), g.Add("Unpack", {y}, {{"num", 2}})};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run(fetches));
  EXPECT_FALSE(out[0].SharesBufferWith(g.feed_values()[0]));
  EXPECT_FALSE(out[1].SharesBufferWith(w.node->attrs()["value"].TensorValue()));
  for (size_t i = 0; i < out.size(); ++i) {
    for (size_t j = 0; j < i; ++j) EXPECT_FALSE(out[i].SharesBufferWith(out[j])) << i << " " << j;
  }
  ExpectEqual(out[2], out[3]);
}

TEST(DynamicShapesTest, AFedShapeMayChangeWithEveryCall) {
  TestGraph g;
  const Endpoint x = g.Feed(IotaTensor(DT_FLOAT, {720}));
  Tensor shape = AsTensor<int32_t>({1, -1});
  const Endpoint rows = g.Add("Reshape", {g.Add("Relu", {x}), g.Feed(shape)});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable call,
      Session(g.graph()).Prepare(g.feeds(), {g.Add("AddV2", {rows, rows})}, {}));
  std::vector<Tensor> out;
  for (int count = 1; count <= 720; ++count) {
    shape.vec<int32_t>()(0) = count;  // In place: nothing may remember a feed by its address.
    const absl::Status status = call.Run(g.feed_values(), &out);
    ASSERT_EQ(status.ok(), 720 % count == 0) << status;
    if (!status.ok()) continue;
    ASSERT_EQ(out[0].shape(), TensorShape({count, 720 / count}));
    ASSERT_EQ(out[0].flat<float>()(719), 1438);
  }
}

TEST(DynamicShapesTest, ASizeMayDependOnValues) {
  TestGraph g;
  Tensor indices = AsTensor<int32_t>({2, 0});
  const Endpoint stitched =
      g.Add("DynamicStitch", {g.Feed(indices), g.Const(AsTensor<float>({5, -6}))});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable call, Session(g.graph()).Prepare(g.feeds(), {g.Add("Relu", {stitched})}, {}));
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(call.Run({indices}, &out));
  ExpectEqual(out[0], AsTensor<float>({0, 0, 5}));
  RUNNEL_ASSERT_OK(call.Run({AsTensor<int32_t>({0, 1})}, &out));
  ExpectEqual(out[0], AsTensor<float>({5, 0}));
}

TEST(LimitsTest, ATensorTooLargeForTheMachineIsAnError) {
  TestGraph g;
  const Endpoint vast = g.Add("MatrixDiag", {g.Feed({1 << 22})});
  RUNNEL_EXPECT_ERROR(g.Run({vast}), "out of memory");
  RUNNEL_EXPECT_ERROR(g.Run({g.Add("Softmax", {vast})}), "out of memory");
}

TEST(LimitsTest, AVeryDeepGraphNeedsNoDeepStack) {
  TestGraph g;
  const Endpoint one = g.Feed(Tensor(1));
  Endpoint sum = one;
  for (int i = 1; i < 200000; ++i) sum = g.Add("AddV2", {sum, one});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({sum}));
  ExpectEqual(out[0], Tensor(200000));
}

}  // namespace
}  // namespace runnel::test
