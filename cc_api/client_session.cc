#include "runnel/cc_api/client_session.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/cc_api/literal_type.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/schema/node_check.h"

namespace runnel {
namespace {

using internal::Text;

absl::Status CheckNode(const Graph& graph, const Node* node, absl::string_view role) {
  const absl::Status status = internal::CheckBelongs(graph, node);
  return status.ok() ? status : InvalidArgument("a ", role, " ", status.message());
}

absl::Status CheckIndex(const Output& output, absl::string_view role) {
  const Node& node = *output.node();
  if (output.type() != DT_INVALID) return absl::OkStatus();
  // An imported node may lack its outputs because of a fault, which the session will name.
  if (output.index() >= 0 && !internal::CheckAttrs(internal::SpecOf(node)).ok())
    return absl::OkStatus();
  const int64_t count = internal::CountTensors(node.schema().outputs, node.attrs());
  if (output.index() >= 0 && output.index() < count) return absl::OkStatus();
  return internal::AtNode(
      InvalidArgument("a ", role, " names an output that does not exist: the node has ", count),
      internal::SpecOf(node));
}

absl::StatusOr<Endpoints> ToEndpoints(const Graph& graph, const std::vector<Output>& outputs,
                                      absl::string_view role) {
  Endpoints endpoints;
  for (const Output& output : outputs) {
    RUNNEL_RETURN_IF_ERROR(CheckNode(graph, output.node(), role));
    RUNNEL_RETURN_IF_ERROR(CheckIndex(output, role));
    endpoints.push_back({output.node(), output.index()});
  }
  return endpoints;
}

}  // namespace

ClientSession::ClientSession(const Scope& scope, const SessionOptions& options)
    : scope_(scope), session_(scope.graph_as_shared_ptr(), options) {}

absl::Status ClientSession::Run(const std::vector<Output>& fetches,
                                std::vector<Tensor>* outputs) const {
  return Run(FeedType(), fetches, outputs);
}

absl::Status ClientSession::Run(const FeedType& feeds, const std::vector<Output>& fetches,
                                std::vector<Tensor>* outputs) const {
  return Run(feeds, fetches, {}, outputs);
}

absl::Status ClientSession::Run(const FeedType& feeds, const std::vector<Output>& fetches,
                                const std::vector<Operation>& targets,
                                std::vector<Tensor>* outputs) const {
  return Run(RunOptions(), feeds, fetches, targets, outputs);
}

absl::Status ClientSession::Run(const RunOptions& options, const FeedType& feeds,
                                const std::vector<Output>& fetches,
                                const std::vector<Operation>& targets, std::vector<Tensor>* outputs,
                                Profile* profile) const {
  return internal::Guarded([&]() -> absl::Status {
    if (outputs) outputs->clear();
    std::vector<Output> fed;
    fed.reserve(feeds.size());
    for (const auto& [output, value] : feeds) fed.push_back(output);
    // In a fixed order, so that the same feeds find the same preparation.
    std::ranges::sort(fed, {}, [](const Output& output) {
      return std::pair(output.node() ? output.node()->id() : -1, output.index());
    });
    RUNNEL_ASSIGN_OR_RETURN(const Callable callable, Prepare(fed, fetches, targets, options));

    absl::InlinedVector<Tensor, 4> values;
    for (const Output& output : fed) {
      absl::StatusOr<Tensor> value = internal::ValueAs(feeds.at(output), output.type());
      if (!value.ok()) {
        return internal::WithContext(value.status(), Text("the feed for \"", output.name(), "\""));
      }
      values.push_back(*std::move(value));
    }
    return callable.Run(values, outputs, options, profile);
  });
}

absl::StatusOr<Callable> ClientSession::Prepare(const std::vector<Output>& feeds,
                                                const std::vector<Output>& fetches,
                                                const std::vector<Operation>& targets,
                                                const RunOptions& options) const {
  return internal::Guarded([&]() -> absl::StatusOr<Callable> {
    RUNNEL_RETURN_IF_ERROR(scope_.status());
    const Graph& graph = *scope_.graph();
    RUNNEL_ASSIGN_OR_RETURN(const Endpoints fed, ToEndpoints(graph, feeds, "feed"));
    RUNNEL_ASSIGN_OR_RETURN(const Endpoints fetched, ToEndpoints(graph, fetches, "fetch"));
    std::vector<Node*> nodes;
    for (const Operation& target : targets) {
      RUNNEL_RETURN_IF_ERROR(CheckNode(graph, nodes.emplace_back(target.node()), "target"));
    }
    return session_.Prepare(fed, fetched, nodes, options);
  });
}

}  // namespace runnel
