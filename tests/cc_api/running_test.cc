#include <atomic>
#include <thread>

#include "scope_fixture.h"

namespace runnel::test {
namespace {

using shape_inference::UnchangedShape;

class Running : public ScopeFixture {
 protected:
  const Output x = ops::Placeholder(root.WithOpName("x"), DT_FLOAT);
  const Output logits = ops::Mul(root.WithOpName("logits"), x, 2);
  const ClientSession session{root};
  std::vector<Tensor> out;
};

TEST_F(Running, FeedsMayBeLiteralsOrTensors) {
  RUNNEL_ASSERT_OK(session.Run({{x, {{1.f, 2.f}}}}, {logits}, &out));
  ExpectEqual(out[0], AsTensor<float>({2, 4}, {1, 2}));
  ExpectEqual(Evaluate(logits, {{x, 3}}), Tensor(6.f));
  ExpectEqual(Evaluate(logits + x, {{logits, Tensor(5.f)}, {x, 1}}), Tensor(6.f));
}

TEST_F(Running, ACallIsNotMistakenForTheOneBefore) {
  const Output y = ops::Placeholder(root, DT_FLOAT), difference = x - y;
  const auto expect = [&](const absl::Status& status, float value) {
    RUNNEL_ASSERT_OK(status);
    ExpectEqual(out[0], Tensor(value));
  };
  expect(session.Run({{x, 5}, {y, 1}}, {difference}, &out), 4);
  expect(session.Run({{x, 7}, {y, 1}}, {difference}, &out), 6);
  expect(session.Run({{y, 7}, {x, 1}}, {difference}, &out), -6);
  expect(session.Run({{y, 7}, {x, 1}}, {logits}, &out), 2);
  expect(session.Run({{x, 3}, {x, 4}}, {logits}, &out), 6);
  expect(session.Run({{x, 3}}, {logits}, &out), 6);
  RUNNEL_EXPECT_ERROR(session.Run({{x, 3}}, {logits}, {difference.op()}, &out), "needs a feed");
  expect(session.Run({{x, 3}}, {logits}, &out), 6);
  root.UpdateStatus(absl::InternalError("broken"));
  RUNNEL_EXPECT_ERROR(session.Run({{x, 3}}, {logits}, &out), "broken");
}

TEST_F(Running, TheLastResultsAreReusedOnlyIfNothingElseHoldsThem) {
  RUNNEL_ASSERT_OK(session.Run({{x, 1}}, {logits}, &out));
  const Tensor kept = out[0];
  RUNNEL_ASSERT_OK(session.Run({{x, 2}}, {logits}, &out));
  RUNNEL_ASSERT_OK(session.Run({{x, out[0]}}, {logits}, &out));
  ExpectEqual(kept, Tensor(2.f));
  ExpectEqual(out[0], Tensor(8.f));
  for (const bool is_vector : {false, true}) {
    out[0] = is_vector ? AsTensor<float>({0}) : Tensor(0);
    RUNNEL_ASSERT_OK(session.Run({{x, 3}}, {logits}, &out));
    ExpectEqual(out[0], Tensor(6.f));
  }
}

TEST_F(Running, BadFeedsAreErrors) {
  out.resize(1);
  RUNNEL_EXPECT_ERROR(session.Run({{x, {{1, 2}, {3}}}}, {logits}, &out), "\"x:0\"", "one shape");
  EXPECT_TRUE(out.empty());
  RUNNEL_EXPECT_ERROR(session.Run({{x, 0.1}}, {logits}, &out), "\"x:0\"", "exactly");
  RUNNEL_EXPECT_ERROR(session.Run({{x, Tensor(1)}}, {logits}, &out), "int32", "float");
  RUNNEL_EXPECT_ERROR(session.Run({logits}, &out), "\"x\"", "feed");
}

TEST_F(Running, TheGraphMayGrow) {
  RUNNEL_ASSERT_OK(session.Run({{x, 1}}, {logits}, &out));
  RUNNEL_ASSERT_OK(session.Run({{x, 1}}, {logits + 1, logits}, &out));
  ExpectEqual(out[0], Tensor(3.f));
  ExpectEqual(out[1], Tensor(2.f));
}

TEST_F(Running, CallablesArePreparedByOutputsOrByNames) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable callable, session.Prepare({x}, {logits}));
  RUNNEL_ASSERT_OK(callable.Run({Tensor(4.f)}, &out));
  ExpectEqual(out[0], Tensor(8.f));
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable by_name,
      session.session().Prepare({.feeds = {"x"}, .fetches = {logits.name()}}));
  RUNNEL_ASSERT_OK(by_name.Run({Tensor(5.f)}, &out));
  ExpectEqual(out[0], Tensor(10.f));
  RUNNEL_EXPECT_ERROR(Callable().Run({Tensor(5.f)}, &out), "released");
}

TEST_F(Running, AMistypedFetchSuggestsTheNearestName) {
  RUNNEL_EXPECT_ERROR(session.session().Prepare({.fetches = {"logit"}}), "did you mean \"logits\"");
}

TEST_F(Running, AllMissingOpsAreNamedAtOnce) {
  GraphDef def;
  for (const char* op : {"FirstUnheard", "SecondUnheard"}) {
    NodeDef& node = *def.add_node();
    node.set_name(op);
    node.set_op(op);
  }
  RUNNEL_ASSERT_OK(ImportGraphDef(def, root.graph()));
  RUNNEL_EXPECT_ERROR(
      session.Run({root.FindOutput("FirstUnheard"), root.FindOutput("SecondUnheard")}, &out),
      "2 ops", "FirstUnheard", "SecondUnheard");
}

TEST_F(Running, RunOptionsAndProfilesArePassedOn) {
  Profile profile;
  RUNNEL_ASSERT_OK(session.Run(RunOptions(), {{x, 1}}, {logits}, {}, &out, &profile));
  EXPECT_EQ(profile.runs, 1);
  Cancellation cancellation;
  cancellation.Cancel();
  RUNNEL_EXPECT_ERROR(session.Run({.cancellation = &cancellation}, {{x, 1}}, {logits}, {}, &out),
                      "CANCELLED");
}

TEST_F(Running, ManyThreadsShareASession) {
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([&, t] {
      for (int size = 1; size <= 20; ++size) {
        std::vector<Tensor> own;
        RUNNEL_ASSERT_OK(session.Run({{x, Input::Initializer(t, {size})}}, {logits}, &own));
        ExpectEqual(own[0], Input::Initializer(2.f * t, {size}).tensor);
      }
    });
  }
}

// Gives the number of its calls so far.
class TallyOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* c) override { c->set_output(0, Tensor(++calls_)); }

 private:
  std::atomic<int> calls_ = 0;
};
REGISTER_OP("Tally").Input("x: float").Output("calls: int32").SetIsStateful();
REGISTER_KERNEL_BUILDER(Name("Tally").Device(DEVICE_CPU), TallyOp);

TEST_F(Running, EachNodeOfEachSessionHasOneKernelObject) {
  const Operation a = AddOp(root, "Tally", {x}), b = AddOp(root, "Tally", {x});
  RUNNEL_ASSERT_OK(session.Run({{x, 1}}, {}, {a}, nullptr));
  RUNNEL_ASSERT_OK(session.Run({{x, {1, 2}}}, {a.output(0), b.output(0)}, &out));
  ExpectEqual(out[0], Tensor(2));
  ExpectEqual(out[1], Tensor(1));
  ExpectEqual(Evaluate(a.output(0), {{x, 1}}), Tensor(1));
}

REGISTER_OP("Picky")
    .Input("x: float")
    .Output("y: float")
    .SetShapeFn(UnchangedShape)
    .SetKernelFn([](const Tensor& x) -> absl::StatusOr<Tensor> {
      if (x.scalar<float>()() < 0) throw std::runtime_error("negative");
      if (x.scalar<float>()() == 0) return InvalidArgument("zero");
      return x;
    });

TEST_F(Running, AFailingOrThrowingKernelEndsOnlyItsRun) {
  Output y;
  const std::string line = (y = AddOp(root, "Picky", {logits}).output(0) + 1, Here());
  RUNNEL_EXPECT_ERROR(session.Run({{x, -1}}, {y}, &out), line + "node \"Picky\"", "negative");
  RUNNEL_EXPECT_ERROR(session.Run({{x, 0}}, {y}, &out), "zero");
  RUNNEL_ASSERT_OK(session.Run({{x, 1}}, {y}, &out));
  ExpectEqual(out[0], Tensor(3.f));
}

}  // namespace
}  // namespace runnel::test
