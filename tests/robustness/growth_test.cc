// Small graphs that ask for vast memory in ways that no tensor's shape shows.

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/tests/robustness/trial.h"

namespace runnel::robustness {
namespace {

using internal::Text;

absl::Status RunAlone(const std::string& op, const std::vector<Tensor>& inputs, AttrMap attrs) {
  Trial trial{.nodes = {{.name = "subject", .op = op, .attrs = std::move(attrs)}}};
  for (const Tensor& value : inputs) {
    trial.nodes.push_back({.name = Text("input", trial.nodes.size()), .value = value});
    trial.subject().inputs.push_back(trial.nodes.back().name);
  }
  Session session(trial.options);
  Session::NamedTensors feeds;
  RUNNEL_RETURN_IF_ERROR(session.Create(trial.ToGraphDef(feeds)));
  std::vector<Tensor> outputs;
  return session.Run(feeds, {"subject"}, {}, &outputs);
}

TEST(Growth, CopiesOfOneLongStringStopAtTheMemoryLimit) {
  constexpr int64_t kCopies = 1 << 16;
  const Tensor text(std::string(4 << 20, 'a')), none("");
  const auto expect_refused = [](const absl::Status& status) {
    EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  };
  expect_refused(
      RunAlone("Fill", {Tensor(kCopies), text}, {{"T", DT_STRING}, {"index_type", DT_INT64}}));
  expect_refused(RunAlone("Add", {Tensor(DT_STRING, {kCopies}), text}, {{"T", DT_STRING}}));
  expect_refused(
      RunAlone("SelectV2", {Tensor(DT_BOOL, {kCopies}), none, text}, {{"T", DT_STRING}}));
  expect_refused(
      RunAlone("OneHot", {Tensor(DT_INT64, {kCopies}), Tensor(1), text, none}, {{"T", DT_STRING}}));
  expect_refused(RunAlone("SparseToDense",
                          {Tensor(0), Tensor(int32_t{kCopies}).Reshaped({1}).value(), none, text},
                          {{"T", DT_STRING}, {"Tindices", DT_INT32}}));
}

TEST(Growth, ShapeInferenceDoesNotFollowAStringThatKeepsDoubling) {
  constexpr int kDoublings = 40;
  Trial trial{
      .nodes = {{.name = "text0", .value = Tensor("a")}, {.name = "one", .value = Tensor(1.f)}}};
  for (int i = 0; i < kDoublings; ++i) {
    trial.nodes.push_back({.name = Text("text", i + 1),
                           .op = "Add",
                           .inputs = {Text("text", i), Text("text", i)},
                           .attrs = {{"T", DT_STRING}}});
  }
  for (const int i : {3, kDoublings}) {
    trial.nodes.push_back(
        {.name = Text("length", i), .op = "StringLength", .inputs = {Text("text", i)}});
    trial.nodes.push_back({.name = Text("fill", i),
                           .op = "Fill",
                           .inputs = {Text("length", i), "one"},
                           .attrs = {{"T", DT_FLOAT}}});
  }
  Session session;
  Session::NamedTensors feeds;
  ASSERT_EQ(session.Create(trial.ToGraphDef(feeds)), absl::OkStatus());
  const GraphSummary summary = SummarizeGraph(*session.graph(), {"fill3", "fill40"}).value();
  EXPECT_EQ(summary.outputs[0].shape, PartialShape({8}));
  EXPECT_EQ(summary.outputs[1].shape, PartialShape({kUnknownDim}));
}

}  // namespace
}  // namespace runnel::robustness
