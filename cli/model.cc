#include "runnel/cli/model.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "runnel/cli/feed_value.h"
#include "runnel/executor/session.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::cli {
namespace {

constexpr int64_t kMaxValuesPrinted = 1000;

absl::Status About(absl::string_view subject, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(subject, ": ", status.message()));
}

absl::StatusOr<std::vector<Binding>> Fetches(const Graph& graph, const Arguments& arguments) {
  if (!arguments.fetches.empty()) return arguments.fetches;
  std::vector<Binding> sinks;
  for (std::string& name : FindSinks(graph)) sinks.push_back({.name = std::move(name)});
  if (!sinks.empty() || !arguments.inits.empty()) return sinks;
  return InvalidArgument(arguments.model,
                         graph.num_nodes() == 0
                             ? ": the graph has no nodes"
                             : ": the graph has no sinks; name a tensor with --fetch");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Graph>> LoadGraph(const std::string& path) {
  GraphDef graph_def;
  RUNNEL_RETURN_IF_ERROR(ReadGraph(path, &graph_def));
  std::shared_ptr<Graph> graph = NewGraph();
  RUNNEL_RETURN_IF_ERROR(About(path, ImportGraphDef(std::move(graph_def), graph.get())));
  return graph;
}

absl::StatusOr<Model> Model::Load(const Arguments& arguments, Unfed unfed) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const Graph> graph, LoadGraph(arguments.model));
  Model model;
  if (arguments.timeout_seconds) {
    model.timeout_ = std::chrono::duration_cast<RunOptions::Clock::duration>(
        std::chrono::duration<double>(*arguments.timeout_seconds));
  }
  CallableOptions names;
  RUNNEL_ASSIGN_OR_RETURN(model.fetches_, Fetches(*graph, arguments));
  for (const Binding& fetch : model.fetches_) names.add_fetch(fetch.name);
  RUNNEL_RETURN_IF_ERROR(model.ReadFeeds(*graph, arguments, names));
  if (unfed == Unfed::kInvent) {
    RUNNEL_RETURN_IF_ERROR(model.InventFeeds(*graph, arguments, names));
  }

  const Session session(graph,
                        {.num_threads = arguments.threads, .optimize = !arguments.no_optimize});
  for (const std::string& node : arguments.inits) {
    RUNNEL_ASSIGN_OR_RETURN(const Callable init,
                            session.Prepare({.feeds = names.feeds, .targets = {node}}));
    RUNNEL_RETURN_IF_ERROR(init.Run(model.feeds_, nullptr, model.Options()));
  }
  RUNNEL_ASSIGN_OR_RETURN(model.callable_, session.Prepare(names));
  return model;
}

absl::Status Model::ReadFeeds(const Graph& graph, const Arguments& arguments,
                              CallableOptions& names) {
  for (const auto& [name, value] : arguments.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(const DataType type, TensorType(graph, name));
    absl::StatusOr<Tensor> tensor = ReadFeed(value, type);
    RUNNEL_RETURN_IF_ERROR(About("feed \"" + name + "\"", tensor.status()));
    names.add_feed(name);
    feeds_.push_back(*std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status Model::InventFeeds(const Graph& graph, const Arguments& arguments,
                                CallableOptions& names) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<TensorSummary> inputs,
                          MissingFeeds(graph, names.feeds, names.fetches, arguments.inits));
  for (const TensorSummary& input : inputs) {
    absl::StatusOr<Tensor> tensor = InventFeed(input.dtype, input.shape, feeds_.size());
    RUNNEL_RETURN_IF_ERROR(About("input \"" + input.name + "\"", tensor.status()));
    names.add_feed(input.name);
    feeds_.push_back(*std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status Model::WriteResults() const {
  std::vector<std::pair<std::string, Tensor>> files;
  for (size_t i = 0; i < fetches_.size(); ++i) {
    if (!fetches_[i].value.empty()) files.emplace_back(fetches_[i].value, results_[i]);
  }
  return WriteTensors(files);
}

void Model::PrintResults() const {
  for (size_t i = 0; i < fetches_.size(); ++i) {
    if (!fetches_[i].value.empty()) continue;
    std::cout << fetches_[i].name << ": " << results_[i].DebugString(kMaxValuesPrinted) << '\n';
  }
}

}  // namespace runnel::cli
