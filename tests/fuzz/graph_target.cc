// A GraphDef as a server would take one from a stranger: imported, planned and run, with a memory
// limit, a deadline and no folders.

#include <chrono>
#include <memory>
#include <set>
#include <utility>

#include "runnel/base/memory_budget.h"
#include "runnel/executor/session.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/io/graph_file.h"
#include "runnel/tests/conformance/recorded_case.h"
#include "runnel/tests/fuzz/graph_mutation.h"
#include "runnel/tests/fuzz/graph_request.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

using internal::MemoryBudget;

constexpr size_t kMemoryLimit = 4 << 20;
constexpr std::chrono::milliseconds kTimeLimit(50);

// Each small case that has an op which none before it has, and a sample of the others.
Seeds GraphSeeds() {
  constexpr int kSampled = 16;
  Seeds seeds;
  int count = 0;
  for (const std::string& family : conformance::FamilyNames()) {
    std::set<std::string> ops;
    for (const conformance::RecordedCase& c : conformance::FamilyCases(family)) {
      if (c.is_refused() || c.graph.ByteSizeLong() > kMaxInputBytes) continue;
      std::set<std::string> with_these = ops;
      for (const NodeDef& node : c.graph.node()) with_these.insert(node.op());
      for (const FunctionDef& function : c.graph.library().function()) {
        for (const NodeDef& node : function.node_def()) with_these.insert(node.op());
      }
      if (++count % kSampled != 0 && with_these.size() == ops.size()) continue;
      GraphDef graph = c.graph;
      const size_t turn = seeds.size() % 8;
      GraphRequest{c.feed_names, c.feeds, c.inits, c.fetches, turn != 0, turn == 1}.AddTo(graph);
      if (graph.ByteSizeLong() > kMaxInputBytes * 3 / 4) continue;
      seeds.push_back(Serialize(graph));
      ops = std::move(with_these);
    }
  }
  return seeds;
}

// For the calls that take no limit of their own.
template <typename Call>
auto WithinBudget(Call call) {
  const auto budget = std::make_shared<MemoryBudget>(kMemoryLimit, [] {});
  const MemoryBudget::Scope scope(budget.get());
  return call();
}

absl::Status Run(const Session& session, const CallableOptions& names,
                 const std::vector<Tensor>& feeds) {
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable, session.Prepare(names));
  // A warm run takes another path than the first.
  for (int run = 0; run < 2; ++run) {
    std::vector<Tensor> outputs;
    const absl::Status status =
        callable.Run(feeds, &outputs, {.deadline = RunOptions::Clock::now() + kTimeLimit});
    Require(outputs.size() == (status.ok() ? names.fetches.size() : 0));
    if (absl::IsDeadlineExceeded(status)) break;
    RUNNEL_RETURN_IF_ERROR(status);
    for (const Tensor& output : outputs) {
      Require(output.IsInitialized() && !output.DebugString(2).empty());
    }
  }
  return absl::OkStatus();
}

// What only reads a graph must cope with any.
void Inspect(const Graph& graph) {
  const absl::StatusOr<GraphSummary> summary = WithinBudget([&] { return SummarizeGraph(graph); });
  if (!RequireNotInternal(summary.status()).ok()) return;
  for (const absl::Status& problem : summary->problems) RequireNotInternal(problem).IgnoreError();
  GraphDef exported;
  graph.ToGraphDef(&exported);
  Require(exported.node_size() == graph.num_nodes());
}

absl::Status RunGraph(absl::string_view input) {
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ParseGraph(input, MessageFormat::kBinary, &graph));
  const GraphRequest request = WithinBudget([&] { return GraphRequest::Of(graph); });
  Session session({.num_threads = 1, .optimize = request.optimize, .memory_limit = kMemoryLimit});
  RUNNEL_RETURN_IF_ERROR(session.Create(std::move(graph)));
  if (request.freeze || !request.optimize) Inspect(*session.graph());
  for (const std::string& init : request.inits) {
    RUNNEL_RETURN_IF_ERROR(Run(session, {request.feed_names, {}, {init}}, request.feeds));
  }
  const CallableOptions names{request.feed_names, request.fetches};
  const absl::Status status = Run(session, names, request.feeds);
  if (request.freeze) RequireNotInternal(session.Freeze(names).status()).IgnoreError();
  return status;
}

}  // namespace

Target GraphTarget() { return {"graph", GraphSeeds, MutateGraph, RunGraph, 0}; }

}  // namespace runnel::fuzz
