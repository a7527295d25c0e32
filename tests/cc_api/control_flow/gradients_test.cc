#include <algorithm>
#include <numeric>

#include "absl/strings/substitute.h"
#include "google/protobuf/text_format.h"
#include "runnel/tests/cc_api/control_flow/samples.h"
#include "runnel/tests/cc_api/scope_fixture.h"

namespace runnel::test {
namespace {

// In a new session, so that variables and random streams start afresh.
absl::StatusOr<std::vector<Tensor>> RunOnce(const Scope& root, const ClientSession::FeedType& feeds,
                                            const OutputList& fetches, bool optimize = true) {
  const Operation initialize = InitializeVariables(root);
  const ClientSession session(root, {.optimize = optimize});
  std::vector<Tensor> results;
  RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {initialize}, nullptr));
  RUNNEL_RETURN_IF_ERROR(session.Run(feeds, fetches, &results));
  return results;
}

class FlowSampleTest : public ::testing::TestWithParam<std::tuple<Sample, bool>> {};

TEST_P(FlowSampleTest, GradientMatchesFiniteDifferences) {
  constexpr double kStep = 1e-6;
  const auto& [sample, knows_size] = GetParam();
  const Scope root = Fresh();
  const Output x =
      ops::Placeholder(root, DT_DOUBLE, ops::Placeholder::Shape({knows_size ? 3 : -1}));
  const Output y = sample.build(root, x);
  const Output gradient = GradientOf(root, y, x);
  Tensor slopes(DT_DOUBLE, {3});
  for (int i = 0; i < 3; ++i) {
    for (const double step : {kStep, -kStep}) {
      Tensor point = SamplePoint();
      point.flat<double>()[i] += step;
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto values, RunOnce(root, {{x, point}}, {y}));
      const auto elements = values[0].flat<double>();
      slopes.flat<double>()[i] +=
          std::accumulate(elements.begin(), elements.end(), 0.) / (2 * step);
    }
  }
  for (const bool optimize : {true, false}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got,
                                RunOnce(root, {{x, SamplePoint()}}, {gradient, y}, optimize));
    ExpectClose(got[0], slopes, 1e-7, 1e-7);
  }
}

INSTANTIATE_TEST_SUITE_P(All, FlowSampleTest,
                         ::testing::Combine(::testing::ValuesIn(FlowSamples()), ::testing::Bool()),
                         [](const auto& info) {
                           return std::get<0>(info.param).name +
                                  (std::get<1>(info.param) ? "" : "OfUnknownSize");
                         });

class FlowGradientTest : public ScopeFixture {
 protected:
  static Output BelowThree(const Scope& s, const OutputList& v) { return ops::Less(s, v[0], 3); }

  // Calls a function f(x, v) = x * `factor`, which is a tensor of its other `nodes`.
  Output Imported(absl::string_view factor, absl::string_view nodes) {
    constexpr char kLibrary[] = R"(library { function {
      signature {
        name: "f" input_arg { name: "x" type: DT_FLOAT } input_arg { name: "v" type: DT_RESOURCE }
        output_arg { name: "out" type: DT_FLOAT }
      }
      node_def {
        name: "y" op: "Mul" input: "x" input: "$0" attr { key: "T" value { type: DT_FLOAT } }
      }
      $1
      ret { key: "out" value: "y:z:0" }
    } })";
    GraphDef graph;
    const std::string text = absl::Substitute(kLibrary, factor, nodes);
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &graph));
    RUNNEL_EXPECT_OK(ImportGraphDef(graph, root.graph()));
    return ops::StatefulPartitionedCall(root, {x, weight.handle()}, {DT_FLOAT}, "f")[0];
  }

  const Output x = ops::Const(root, 3.f);
  const ResourceVariable weight{root, 2.f};
};

TEST_F(FlowGradientTest, ReachesAVariableThatIsReadInside) {
  const Output y = While(root, {0, x}, BelowThree, [&](const Scope& s, const OutputList& v) {
    const Output factor = Cond(
        s, ops::Equal(s, v[0], 1), [&](const Scope&) { return x; },
        [&](const Scope& branch) { return weight.Read(branch); });
    return OutputList{v[0] + 1, v[1] * factor};
  })[1];
  OutputList gradients;
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {y}, {weight.handle(), x}, &gradients));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got, RunOnce(root, {}, gradients));
  ExpectEqual(got[0], Tensor(36.f));
  ExpectEqual(got[1], Tensor(24.f));
}

TEST_F(FlowGradientTest, RepeatsNoWriteAndSeesNoLaterOne) {
  const Output y = While(root, {0, x}, BelowThree, [&](const Scope& s, const OutputList& v) {
    weight.AssignAdd(s, 1.f);
    return OutputList{v[0] + 1, v[1] * weight.Read(s)};
  })[1];
  const Operation later = weight.AssignAdd(root.WithControlDependencies(y), 100.f);
  const Output gradient = GradientOf(root.WithControlDependencies({later}), y, x);
  const Output last = weight.Read(root.WithControlDependencies(gradient));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got, RunOnce(root, {}, {gradient, last}));
  ExpectEqual(got[0], Tensor(3.f * 4 * 5));
  ExpectEqual(got[1], Tensor(105.f));
}

TEST_F(FlowGradientTest, OnlyARunThatNeedsThemKeepsTheReads) {
  const Output y = While(root, {0, x}, BelowThree, [&](const Scope& s, const OutputList& v) {
    weight.AssignAdd(s, 1.f);
    return OutputList{v[0] + 1, v[1] * weight.Read(s)};
  })[1];
  const auto pushes = [&](const Output& fetch) {
    const ClientSession session(root, {.optimize = false});
    Profile profile;
    RUNNEL_EXPECT_OK(session.Run({}, {}, {weight.initializer()}, nullptr));
    RUNNEL_EXPECT_OK(session.Run(RunOptions(), {}, {fetch}, {}, nullptr, &profile));
    return std::ranges::count(profile.events, "TensorListPushBack", &Profile::Event::op);
  };
  EXPECT_GE(pushes(GradientOf(root, y, x)), 3);
  EXPECT_EQ(pushes(y), 0);
}

TEST_F(FlowGradientTest, NoneFlowsWhereTheBodyStopsIt) {
  const Output y = While(root, {0, 1.f}, BelowThree, [&](const Scope& s, const OutputList& v) {
    return OutputList{v[0] + 1, v[1] * ops::StopGradient(s, x)};
  })[1];
  EXPECT_EQ(GradientOf(root, y, x), NoGradient());
  RUNNEL_EXPECT_OK(root.status());
}

TEST_F(FlowGradientTest, IsTakenInsideALoop) {
  const FlowResults loop = While(root, {0}, BelowThree, [&](const Scope& s, const OutputList& v) {
    weight.AssignSub(s, 0.25f * GradientOf(s, ops::Square(s, weight.Read(s)), weight.handle()));
    return OutputList{v[0] + 1};
  });
  const Output last = weight.Read(root.WithControlDependencies({loop.operation}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got, RunOnce(root, {}, {last}));
  ExpectEqual(got[0], Tensor(0.25f));
}

TEST_F(FlowGradientTest, TakenInsideItRefusesAPathThatBeginsOutside) {
  const Output square = ops::Square(root.WithOpName("square"), x);
  const auto branch = [&](const Scope& s) { return GradientOf(s, square * x, x); };
  Cond(root, true, branch, branch);
  RUNNEL_EXPECT_ERROR(root.status(), "\"square:0\" is computed from", "outside");
}

TEST_F(FlowGradientTest, AnOverwrittenElementNeverGetsOneOfAnotherShape) {
  const Output source = ops::Placeholder(root, DT_FLOAT);
  const Output old = ops::GatherNd(root, source, ops::Where(root, ops::Greater(root, source, 0)));
  const Output list =
      ops::TensorListPushBack(root, ops::EmptyTensorList(root, -1, -1, DT_FLOAT), old);
  const Output replaced = ops::TensorListSetItem(root, list, 0, {1.f, 2.f});
  const Output y = ops::TensorListGetItem(root, replaced, 0, -1, DT_FLOAT);
  const Output gradient = GradientOf(root, y, old);
  ExpectEqual(Evaluate(gradient, {{source, {1.f, 2.f, -3.f}}}), AsTensor<float>({0, 0}));
  RUNNEL_EXPECT_ERROR(Evaluate(gradient, {{source, {1.f, 2.f, 3.f}}}), "TensorListPushBack_grad");
}

TEST_F(FlowGradientTest, PassesThroughACallByName) {
  GraphDef graph;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
    node { name: "three" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "nine" op: "g" input: "three" attr { key: "T" value { type: DT_FLOAT } } }
    library { function {
      signature {
        name: "g" attr { name: "T" type: "type" }
        input_arg { name: "a" type_attr: "T" } output_arg { name: "b" type_attr: "T" }
      }
      node_def { name: "s" op: "Square" input: "a" attr { key: "T" value { placeholder: "T" } } }
      ret { key: "b" value: "s:y:0" }
    } })",
                                                            &graph));
  RUNNEL_ASSERT_OK(ImportGraphDef(graph, root.graph()));
  const Output three = root.FindOutput("three");
  ExpectEqual(Evaluate(GradientOf(root, root.FindOutput("nine"), three), {{three, 3.f}}),
              Tensor(6.f));
}

TEST_F(FlowGradientTest, ARecursiveFunctionIsRefused) {
  GradientOf(root, Imported("factor:out:0", R"(
    node_def { name: "factor" op: "f" input: "x" input: "v" })"),
             x);
  RUNNEL_EXPECT_ERROR(root.status(), "recursive");
}

}  // namespace
}  // namespace runnel::test
