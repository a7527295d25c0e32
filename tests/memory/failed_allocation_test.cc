// Makes one call of operator new fail, each in turn. The work must give an error or its right
// answer, and succeed when it is tried again.

#include <algorithm>

#include "runnel/cc_api/models/saved_model.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/setting.h"
#include "tests/memory/failing_new.h"

namespace runnel::test {
namespace {

struct Model {
  Model() {
    const Endpoint x = g.Feed({64, 64});
    const Endpoint layer = g.Add(
        "Relu", {g.Add("BiasAdd", {g.Add("MatMul", {x, g.Weights({64, 256})}), g.Weights({256})})});
    const Endpoint best = g.Add("ArgMax", {layer, g.Const(Tensor(1))});
    const Endpoint names = g.Add("AsString", {g.Add("Unique", {best})});
    fetches = {layer.name(), g.Add("StringJoin", {names, names}).name()};
    feeds = {{x.name(), g.feed_values()[0]}};
    g.graph()->ToGraphDef(&graph_def);
    RUNNEL_EXPECT_OK(Session(g.graph()).Run(feeds, fetches, {}, &expected));
  }

  void ExpectRight(const std::vector<Tensor>& outputs) const {
    ASSERT_EQ(outputs.size(), 2);
    ExpectClose(outputs[0], expected[0], 1e-5, 1e-5);
    ExpectEqual(outputs[1], expected[1]);
  }
  void ExpectWorks(const Session& session) const {
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(session.Run(feeds, fetches, {}, &outputs));
    ExpectRight(outputs);
  }

  TestGraph g;
  GraphDef graph_def;
  Session::NamedTensors feeds;
  std::vector<std::string> fetches;
  std::vector<Tensor> expected;
};

TEST(FailedAllocation, InAFirstRunLeavesTheSessionWorking) {
  const Model model;
  for (const int threads : {1, 4}) {
    int64_t which = 0;
    for (;; ++which) {
      const Session session(model.g.graph(), {.num_threads = threads});
      std::vector<Tensor> outputs;
      const auto status = WithFailure(
          {which}, [&] { return session.Run(model.feeds, model.fetches, {}, &outputs); });
      if (!status) break;
      if (status->ok()) model.ExpectRight(outputs);
      model.ExpectWorks(session);
      ASSERT_FALSE(HasFailure()) << "allocation " << which;
    }
    EXPECT_GT(which, 100);
  }
}

TEST(FailedAllocation, InCreateLeavesTheSessionEmpty) {
  const Model model;
  int64_t which = 0;
  for (;; ++which) {
    Session session;
    GraphDef copy = model.graph_def;
    const auto status = WithFailure({which}, [&] { return session.Create(std::move(copy)); });
    if (!status) break;
    if (!status->ok()) {
      RUNNEL_ASSERT_OK(session.Create(model.graph_def));
    }
    model.ExpectWorks(session);
    ASSERT_FALSE(HasFailure()) << "allocation " << which;
  }
  EXPECT_GT(which, 20);
}

// These have calls, loops, lists, variables and tables.
class FailedAllocationInModel : public ::testing::TestWithParam<const char*> {};

TEST_P(FailedAllocationInModel, LeavesItWorking) {
  const auto load = [&] {
    return LoadSavedModel(internal::Text("tests/conformance/models/", GetParam(), "/saved_model"))
        .value();
  };
  const SavedModelBundleLite first = load();
  Session::NamedTensors inputs;
  for (const auto& [key, info] : first.GetSignatures().at("serving_default").inputs()) {
    Dims sizes = PartialShape(info.tensor_shape()).dim_sizes();
    std::ranges::replace(sizes, -1, 2);
    inputs.emplace_back(key, IotaTensor(info.dtype(), sizes));
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto expected, first.Run(inputs));
  const int64_t count = CountAllocations([&] { return load().Run(inputs).status(); });
  const int64_t stride = count / Setting("RUNNEL_CASES", 100) + 1;
  for (int64_t which = 0;; which += stride) {
    const SavedModelBundleLite model = load();
    const auto run = [&] { return model.Run(inputs).status(); };
    if (!WithFailure({.which = which, .copies_messages = true}, run)) break;
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run(inputs));
    for (const auto& [key, value] : expected) {
      DataTypeIsFloating(value.dtype()) ? ExpectClose(outputs.at(key), value, 1e-5, 1e-5)
                                        : ExpectEqual(outputs.at(key), value);
    }
    ASSERT_FALSE(HasFailure()) << "allocation " << which;
  }
}

INSTANTIATE_TEST_SUITE_P(Saved, FailedAllocationInModel,
                         ::testing::Values("keras_lstm_save", "tables"));

}  // namespace
}  // namespace runnel::test
