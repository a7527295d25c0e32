#include "runnel/cli/prepared_call.h"

#include <iostream>

#include "runnel/base/errors.h"
#include "runnel/cli/feed_value.h"
#include "runnel/cli/model_file.h"
#include "runnel/io/tensor_file.h"

namespace runnel::cli {
namespace {

constexpr int64_t kMaxValuesPrinted = 1000;

absl::StatusOr<std::vector<Binding>> Sinks(const ModelFile& file, const Graph& graph,
                                           const Arguments& arguments) {
  const absl::StatusOr<std::vector<std::string>> names = file.DefaultFetches(graph);
  // A run may be there for its --init nodes alone.
  if (!names.ok() && arguments.inits.empty())
    return internal::WithContext(names.status(), arguments.model);
  std::vector<Binding> sinks;
  for (const std::string& name : names.value_or(std::vector<std::string>()))
    sinks.push_back({.name = name});
  return sinks;
}

}  // namespace

absl::StatusOr<PreparedCall> PreparedCall::Load(const Arguments& arguments, Unfed unfed) {
  PreparedCall call;
  if (arguments.timeout_seconds) {
    call.timeout_ = std::chrono::duration_cast<RunOptions::Clock::duration>(
        std::chrono::duration<double>(*arguments.timeout_seconds));
  }
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Read(arguments, ModelFile::Outputs::kNeeded));
  RUNNEL_ASSIGN_OR_RETURN(const Model loaded, file.Load(call.Options()));
  const Session& session = *loaded.GetSession();
  const std::shared_ptr<const Graph> graph = session.graph();

  CallableOptions names = file.tensors();
  call.fetches_ = file.fetches();
  if (call.fetches_.empty() && !file.signature()) {
    RUNNEL_ASSIGN_OR_RETURN(call.fetches_, Sinks(file, *graph, arguments));
    for (const Binding& sink : call.fetches_) names.fetches.push_back(sink.name);
  }
  RUNNEL_RETURN_IF_ERROR(call.ReadFeeds(*graph, arguments, names));
  if (file.signature() || unfed == Unfed::kInvent) {
    RUNNEL_RETURN_IF_ERROR(call.CompleteFeeds(*graph, arguments, file, unfed, names));
  }

  for (const std::string& node : arguments.inits) {
    RUNNEL_ASSIGN_OR_RETURN(
        const Callable init,
        session.Prepare({.feeds = names.feeds, .targets = {node}}, call.Options()));
    RUNNEL_RETURN_IF_ERROR(init.Run(call.feeds_, nullptr, call.Options()));
  }
  RUNNEL_ASSIGN_OR_RETURN(call.callable_, session.Prepare(names, call.Options()));
  return call;
}

absl::Status PreparedCall::ReadFeeds(const Graph& graph, const Arguments& arguments,
                                     const CallableOptions& names) {
  for (const auto& [name, value] : arguments.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(const DataType type, TensorType(graph, names.feeds[feeds_.size()]));
    absl::StatusOr<Tensor> tensor = ReadFeed(value, type);
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(tensor.status(), "feed \"" + name + "\""));
    feeds_.push_back(*std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status PreparedCall::CompleteFeeds(const Graph& graph, const Arguments& arguments,
                                         const ModelFile& file, Unfed unfed,
                                         CallableOptions& names) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<TensorSummary> inputs,
                          MissingFeeds(graph, names.feeds, names.fetches, arguments.inits));
  for (const TensorSummary& input : inputs) {
    const std::string key = file.InputKey(input.name);
    const Signature::Entry* entry = file.signature() ? file.signature()->FindInput(key) : nullptr;
    const PartialShape& shape =
        entry && input.shape.unknown_rank() ? entry->tensor.shape : input.shape;
    absl::StatusOr<Tensor> tensor = entry ? entry->default_value : Tensor();
    if (!tensor->IsInitialized() && unfed == Unfed::kInvent) {
      tensor = InventFeed(input.dtype, shape, feeds_.size());
    } else if (!tensor->IsInitialized()) {
      if (!entry) continue;  // It may lie in a branch that is not taken.
      tensor = InvalidArgument("must be fed a value of ", input.dtype, shape, ", with --feed ", key,
                               "=VALUE");
    }
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(tensor.status(), "input \"" + key + "\""));
    names.feeds.push_back(input.name);
    feeds_.push_back(*std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status PreparedCall::WriteResults() const {
  std::vector<std::pair<std::string, Tensor>> files;
  for (size_t i = 0; i < fetches_.size(); ++i) {
    if (!fetches_[i].value.empty()) files.emplace_back(fetches_[i].value, results_[i]);
  }
  return WriteTensors(files);
}

void PreparedCall::PrintResults() const {
  for (size_t i = 0; i < fetches_.size(); ++i) {
    if (!fetches_[i].value.empty()) continue;
    std::cout << fetches_[i].name << ": " << results_[i].DebugString(kMaxValuesPrinted) << '\n';
  }
}

}  // namespace runnel::cli
