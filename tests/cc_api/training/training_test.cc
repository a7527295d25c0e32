// Variables with initialisers, and optimisers.

#include <cmath>

#include "runnel/cc_api/operators.h"
#include "runnel/cc_api/training/optimizers.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/proto/graph.pb.h"
#include "tests/cc_api/training/stateful_graph.h"

namespace runnel::test {
namespace {

using Training = StatefulGraph;
using Names = std::vector<std::string>;

Names NamesOf(const std::vector<ResourceVariable>& variables) {
  Names names;
  for (const ResourceVariable& variable : variables) names.push_back(variable.name());
  return names;
}

TEST_F(Training, ListsVariablesAlsoAfterSavingAndImporting) {
  const ResourceVariable w(root.NewSubScope("dense").WithOpName("w"), {1.f, 2.f});
  const ResourceVariable average(root, w.initial_value(), Trainable::kNo), count(root, 0);
  GraphDef saved;
  RUNNEL_ASSERT_OK(root.ToGraphDef(&saved));
  const Scope loaded = Scope::NewRootScope();
  RUNNEL_ASSERT_OK(ImportGraphDef(saved, loaded.graph()));
  for (const Scope& scope : {root, loaded}) {
    EXPECT_EQ(NamesOf(AllVariables(scope)), (Names{"dense/w", "Variable", "Variable_1"}));
    EXPECT_EQ(NamesOf(TrainableVariables(scope)), Names{"dense/w"});
  }
  RUNNEL_ASSERT_OK(Initialize());
  ExpectEqual(Get(average), AsTensor<float>({1, 2}));
}

TEST_F(Training, AReadWaitsForItsScopesDependencies) {
  const ResourceVariable v(root, 5.f);
  const Operation change = v.AssignSub(root.WithControlDependencies(v.value()), 2);
  const Output difference = v - v.Read(root.WithControlDependencies({change}));
  RUNNEL_ASSERT_OK(Initialize());
  ExpectEqual(Get(difference), Tensor(2.f));
}

// The loss w^2 has the gradient 2w, and w starts at 1. Each value is that of two steps on paper.
TEST(Optimizers, TakeTheStepsOfTheirRules) {
  using namespace optimizers;
  const double adagrad = 1 - 0.1 * 2 / std::sqrt(4.1), rms = 1 - 0.1 * 2 / std::sqrt(2.5);
  const double centered = 1 - 0.1 * 2 / std::sqrt(1.5);
  const std::pair<Optimizer, double> cases[] = {
      {Sgd{0.1}, 0.64},
      {Momentum{.learning_rate = 0.1, .momentum = 0.5}, 0.8 - 0.1 * (1 + 1.6)},
      {Momentum{.learning_rate = 0.1, .momentum = 0.5, .nesterov = true}, 0.7 - 0.1 * (1.4 + 1.2)},
      {Adagrad{0.1}, adagrad - 0.2 * adagrad / std::sqrt(4.1 + 4 * adagrad * adagrad)},
      {RmsProp{.learning_rate = 0.1, .decay = 0.5, .epsilon = 0},
       rms - 0.2 * rms / std::sqrt(1.25 + 2 * rms * rms)},
      {RmsProp{.learning_rate = 0.1, .decay = 0.5, .epsilon = 0, .centered = true},
       centered - 0.2 * centered /
                      std::sqrt(1.25 + 2 * centered * centered - std::pow(0.5 + centered, 2))},
      {Adam{.learning_rate = 0.1, .beta1 = 0.5, .beta2 = 0.5, .epsilon = 0},
       0.9 - 0.1 * (1.4 / 0.75) / std::sqrt(2.62 / 0.75)}};
  for (const auto& [optimizer, want] : cases) {
    const Scope root = Scope::NewRootScope();
    const ResourceVariable w(root, 1.0);
    const Operation step = Minimize(root, w * w, optimizer);
    const ClientSession session(root);
    for (const Operation& op : {InitializeVariables(root), step, step})
      RUNNEL_ASSERT_OK(session.Run({}, {}, {op}, nullptr));
    std::vector<Tensor> got;
    RUNNEL_ASSERT_OK(session.Run({w}, &got));
    EXPECT_NEAR(got[0].scalar<double>()(), want, 1e-12) << optimizer.index();
  }
}

TEST_F(Training, UpdatesFromTheOldValuesAndGivesTheOldLoss) {
  const ResourceVariable a(root, 2.f), b(root, 3.f), unused(root, 1.f),
      fixed(root, 1.f, Trainable::kNo);
  const Output rate = Placeholder(DT_DOUBLE), loss = a * b * fixed;
  const Operation step = Minimize(root, loss, optimizers::Sgd{rate});
  RUNNEL_ASSERT_OK(Initialize());
  std::vector<Tensor> got;
  RUNNEL_ASSERT_OK(session.Run({{rate, 0.5}}, {loss}, {step}, &got));
  ExpectEqual(got[0], Tensor(6.f));
  ExpectEqual(Get(Add("Pack", OutputList{a, b, unused, fixed})), AsTensor<float>({0.5, 2, 1, 1}));
}

TEST_F(Training, KeepsAllOptimiserStateInVariables) {
  const ResourceVariable w(root.WithOpName("w"), {1.f, 2.f});
  Minimize(root, w * w, optimizers::Adam());
  EXPECT_EQ(NamesOf(AllVariables(root)), (Names{"w", "Adam/steps", "Adam/w/m", "Adam/w/v"}));
  EXPECT_EQ(NamesOf(TrainableVariables(root)), Names{"w"});
}

TEST(Optimizers, RefuseMistakesAtTheirLine) {
  const auto outcome = [](auto build) {
    const Scope root = Scope::NewRootScope();
    build(root, ResourceVariable(root.WithOpName("w"), {1.f, 2.f}));
    return root.status();
  };
  const optimizers::Sgd sgd;
  RUNNEL_EXPECT_ERROR(outcome([&](auto& root, auto w) { Minimize(root, w.initial_value(), sgd); }),
                      "training_test.cc", "nothing to train");
  RUNNEL_EXPECT_ERROR(outcome([&](auto& root, auto w) { Minimize(root, w, sgd, {w, w}); }),
                      "\"w\" is given twice");
  RUNNEL_EXPECT_ERROR(
      outcome([&](auto& root, auto w) { Minimize(root, w, optimizers::Adam{.beta1 = 1}); }),
      "beta1 must be in [0, 1)");
  RUNNEL_EXPECT_ERROR(outcome([&](auto& root, auto w) { ApplyGradients(root, {}, sgd, {w}); }),
                      "0 gradients for 1");
  RUNNEL_EXPECT_ERROR(
      outcome([&](auto& root, auto w) { Minimize(root, w, optimizers::Sgd{w.value()}); }), "alpha",
      "[2]");
  RUNNEL_EXPECT_ERROR(outcome([&](auto& root, auto) { ResourceVariable().Read(root); }), "empty");
}

}  // namespace
}  // namespace runnel::test
