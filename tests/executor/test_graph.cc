#include "runnel/tests/executor/test_graph.h"

#include "oneapi/tbb/global_control.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/program.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::test {

TestGraph::TestGraph() : graph_(NewGraph()) { AllowManyThreads(); }

Endpoint TestGraph::Feed(const Tensor& value) {
  feed_values_.push_back(value);
  return feeds_.emplace_back(
      Add("Placeholder", {}, {{"dtype", value.dtype()}, {"shape", value.shape()}}));
}

Endpoint TestGraph::Feed(const TensorShape& shape) {
  return Feed(RandomTensor(DT_FLOAT, shape, graph_->num_nodes()));
}

Endpoint TestGraph::Const(const Tensor& value) {
  return Add("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

Endpoint TestGraph::Weights(const TensorShape& shape, double low, double high) {
  return Const(RandomTensor(DT_FLOAT, shape, graph_->num_nodes(), low, high));
}

Endpoint TestGraph::Add(absl::string_view op, Endpoints inputs, AttrMap attrs,
                        std::vector<Node*> after) {
  internal::NodeSpec spec{.name = internal::Text(op, "_", graph_->num_nodes()),
                          .schema = graph_->registry().Find(op),
                          .inputs = std::move(inputs),
                          .control_inputs = std::move(after),
                          .attrs = std::move(attrs)};
  const absl::StatusOr<Node*> node = internal::GraphEditor::Add(*graph_, std::move(spec));
  if (!node.ok()) throw std::invalid_argument(node.status().ToString());
  return {*node, 0};
}

absl::StatusOr<std::vector<Tensor>> TestGraph::Run(const Endpoints& fetches,
                                                   const SessionOptions& options,
                                                   const RunOptions& run_options) const {
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable,
                          Session(graph_, options).Prepare(feeds_, fetches, {}));
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(callable.Run(feed_values_, &outputs, run_options));
  return outputs;
}

std::shared_ptr<const internal::Plan> TestGraph::PlanFor(const Endpoints& fetches,
                                                         const SessionOptions& options) const {
  const auto runtime = std::make_shared<internal::Runtime>(options);
  const auto program = internal::Program::Extract(runtime, *graph_, feeds_, fetches, {}).value();
  RUNNEL_EXPECT_OK(program->Compile());
  return program->PlanFor(feed_values_).value();
}

std::string TestGraph::OptimizedOps(const Endpoints& fetches, bool allows_bfloat16) const {
  std::vector<internal::Feed> feeds;
  for (const Endpoint& feed : feeds_) feeds.push_back({feed, feed.type(), feed.shape()});
  internal::Subgraph subgraph = internal::ExtractSubgraph(*graph_, feeds, fetches, {}).value();
  internal::Optimize(subgraph, allows_bfloat16);
  std::string ops;
  for (const Node* node : subgraph.graph->nodes()) {
    if (node->IsConstant() || node->id() < std::ssize(feeds) || node == subgraph.results) continue;
    ops += (ops.empty() ? "" : " ") + node->type_string();
  }
  return ops;
}

void TestGraph::ExpectRewrite(const Endpoints& fetches, absl::string_view ops,
                              double tolerance) const {
  EXPECT_EQ(OptimizedOps(fetches), ops);
  ExpectSameAsPlain(fetches, tolerance);
}

void TestGraph::ExpectSameAsPlain(const Endpoints& fetches, double tolerance) const {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto plain,
                              Run(fetches, {.num_threads = 1, .optimize = false}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto optimized, Run(fetches));
  for (size_t i = 0; i < plain.size(); ++i) {
    if (DataTypeIsFloating(plain[i].dtype())) {
      ExpectClose(plain[i], optimized[i], tolerance, tolerance);
    } else {
      ExpectEqual(plain[i], optimized[i]);
    }
  }
}

void AllowManyThreads() {
  static const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                         kManyThreads);
}

}  // namespace runnel::test
