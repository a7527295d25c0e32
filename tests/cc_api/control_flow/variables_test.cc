// Variables inside the lambdas of Cond and While.

#include "gmock/gmock.h"
#include "runnel/tests/cc_api/control_flow/samples.h"
#include "runnel/tests/cc_api/scope_fixture.h"

namespace runnel::test {
namespace {

using ::testing::ElementsAre;

class FlowVariableTest : public ScopeFixture {
 protected:
  // The last of three values that `step` gives, each from the one before.
  Output Thrice(const Output& first, const std::function<Output(const Scope&, Output)>& step) {
    return While(
        root, {0, first}, [](const Scope& s, const OutputList& v) { return ops::Less(s, v[0], 3); },
        [&](const Scope& s, const OutputList& v) {
          return OutputList{v[0] + 1, step(s, v[1])};
        })[1];
  }

  std::vector<float> Run(const OutputList& fetches, const ClientSession::FeedType& feeds = {}) {
    const Operation initialize = InitializeVariables(root);
    const ClientSession session(root);
    RUNNEL_EXPECT_OK(session.Run({}, {}, {initialize}, nullptr));
    std::vector<Tensor> tensors;
    RUNNEL_EXPECT_OK(session.Run(feeds, fetches, &tensors));
    std::vector<float> values;
    for (const Tensor& tensor : tensors) values.push_back(tensor.scalar<float>()());
    return values;
  }

  const Output one = ops::Const(root, 1.f);
  const ResourceVariable weight{root, 2.f};
};

TEST_F(FlowVariableTest, ABodySeesItsOwnWritesInOrder) {
  const Output y = Thrice(one, [&](const Scope& s, Output product) {
    const Output before = weight;
    weight.AssignAdd(s, 1.f);
    return product * before * weight;
  });
  EXPECT_THAT(Run({y}), ElementsAre(2 * 3 * 3 * 4 * 4 * 5));
}

TEST_F(FlowVariableTest, AConditionSeesWhatTheBodyWrites) {
  const FlowResults loop = While(
      root, {0.f},
      [&](const Scope& s, const OutputList& v) {
        return ops::LogicalAnd(s, ops::Less(s, weight, 6), ops::Less(s, v[0], 100));
      },
      [&](const Scope& s, const OutputList& v) {
        weight.AssignAdd(s, 1.f);
        return OutputList{v[0] + 1};
      });
  EXPECT_THAT(Run(loop), ElementsAre(4));
}

TEST_F(FlowVariableTest, ABranchSeesItsOwnWrite) {
  const auto branch = [&](const Scope& s) -> Output {
    weight.Assign(s, weight * 10);
    return weight;
  };
  EXPECT_THAT(Run({Cond(root, true, branch, branch)}), ElementsAre(20));
}

TEST_F(FlowVariableTest, OneInnerBranchSeesWhatALaterOneWroteInTheIterationBefore) {
  const Output y = Thrice(one, [&](const Scope& s, Output product) {
    const auto read = [&](const Scope&) { return product * weight; };
    const auto write = [&](const Scope& branch) {
      weight.AssignAdd(branch, 1.f);
      return one;
    };
    const Output next = Cond(s, true, read, read);
    Cond(s, true, write, write);
    return next;
  });
  EXPECT_THAT(Run({y}), ElementsAre(2 * 3 * 4));
}

TEST_F(FlowVariableTest, AValueThatWasTakenOutsideStaysAsItWas) {
  const Output before = weight;
  const Output y = Thrice(one, [&](const Scope& s, Output product) {
    weight.AssignAdd(s, 1.f);
    return product * before * weight.value() * ops::Identity(root, weight);
  });
  EXPECT_THAT(Run({y}), ElementsAre(512));
}

TEST_F(FlowVariableTest, ALoopThatWritesAnotherVariableReadsItOnceOutside) {
  const ResourceVariable count(root, 0);
  const Output y = Thrice(one, [&](const Scope& s, Output product) {
    count.AssignAdd(s, 1);
    return product * weight;
  });
  EXPECT_THAT(Run({y, GradientOf(root, y, weight)}, {{weight, 5.f}}), ElementsAre(125, 75));
}

TEST_F(FlowVariableTest, ItsGradientIsTheSumOverTheReads) {
  const Output y = Thrice(one, [&](const Scope& s, Output product) {
    weight.AssignAdd(s, 1.f);
    return product * weight;
  });
  EXPECT_THAT(Run({GradientOf(root, y, weight)}), ElementsAre(4 * 5 + 3 * 5 + 3 * 4));
}

TEST_F(FlowVariableTest, IsTrainedInsideALoop) {
  const Output by_hand = Thrice(one, [&](const Scope& s, Output) -> Output {
    weight.AssignSub(s, 0.25f * GradientOf(s, weight * weight, weight));
    return weight;
  });
  EXPECT_THAT(Run({by_hand}), ElementsAre(0.25f));
  const Output minimized = Thrice(one, [&](const Scope& s, Output) -> Output {
    Minimize(s, weight * weight, optimizers::Sgd{.learning_rate = 0.25}, {weight});
    return weight;
  });
  EXPECT_THAT(Run({minimized}), ElementsAre(0.25f));
}

// Gives 1 if a new anonymous variable has a value already, and then gives it one.
Output WasInitialized(const Scope& s) {
  const Output handle = AddOp(s, "VarHandleOp", {},
                              {{"dtype", DT_FLOAT},
                               {"shape", TensorShape()},
                               {"shared_name", "cd2c89b7-88b7-44c8-ad83-06c2a9158347"}})
                            .output(0);
  const Output before = ops::VarIsInitializedOp(s, handle);
  const Operation write =
      AddOp(s.WithControlDependencies(before), "AssignVariableOp", {handle, 1.f});
  return ops::Cast(s, before, DT_FLOAT) *
         ops::ReadVariableOp(s.WithControlDependencies({write}), handle, DT_FLOAT);
}

TEST_F(FlowVariableTest, AnAnonymousOneIsNewInEachIteration) {
  const Output y = Thrice(one, [](const Scope& s, Output sum) { return sum + WasInitialized(s); });
  EXPECT_THAT(Run({y}), ElementsAre(1));
}

TEST_F(FlowVariableTest, AnAnonymousOneIsNewInEachRunAndCanBeFrozen) {
  const Output y = WasInitialized(root);
  const Session session(root.graph_as_shared_ptr());
  std::vector<Tensor> out;
  for (int run = 0; run < 2; ++run) {
    RUNNEL_ASSERT_OK(session.Run({}, {y.name()}, {}, &out));
    ExpectEqual(out[0], Tensor(0.f));
  }
  RUNNEL_EXPECT_OK(session.Freeze({{}, {y.name()}}));
}

}  // namespace
}  // namespace runnel::test
