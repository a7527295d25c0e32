#include "runnel/cc_api/client_session.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "runnel/base/errors.h"
#include "runnel/cc_api/literal_type.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/executor/running/object_pool.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel {
namespace {

using internal::Text;

Endpoint EndpointOf(const Output& output) { return {output.node(), output.index()}; }
constexpr auto kFedEndpoint = [](const auto& feed) { return EndpointOf(feed.first); };

std::pair<int, int> OrderOf(const Output& output) {
  return {output.node() ? output.node()->id() : -1, output.index()};
}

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
    endpoints.push_back(EndpointOf(output));
  }
  return endpoints;
}

}  // namespace

// A call that was prepared, as its caller spelt it.
struct ClientSession::Call {
  template <typename Feeds>
  bool Is(const Feeds& fed, const std::vector<Output>& fetched,
          const std::vector<Operation>& targeted) const {
    return callable && std::ranges::equal(feeds, fed, {}, {}, kFedEndpoint) &&
           std::ranges::equal(fetches, fetched, {}, {}, EndpointOf) &&
           std::ranges::equal(targets, targeted, {}, {}, &Operation::node);
  }

  template <typename Feeds>
  absl::Status Become(const ClientSession& session, const Feeds& fed,
                      const std::vector<Output>& fetched, const std::vector<Operation>& targeted,
                      const RunOptions& options) {
    *this = Call();
    std::vector<Output> sorted;
    for (const auto& [output, value] : fed) sorted.push_back(output);
    // In a fixed order, so that the same feeds find the same preparation.
    std::ranges::sort(sorted, {}, OrderOf);
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    for (const auto& [output, value] : fed) {
      feeds.push_back(EndpointOf(output));
      places.push_back(std::ranges::lower_bound(sorted, OrderOf(output), {}, OrderOf) -
                       sorted.begin());
    }
    std::ranges::transform(fetched, std::back_inserter(fetches), EndpointOf);
    std::ranges::transform(targeted, std::back_inserter(targets), &Operation::node);
    values.resize(sorted.size());
    RUNNEL_ASSIGN_OR_RETURN(callable, session.Prepare(sorted, fetched, targeted, options));
    return absl::OkStatus();
  }

  // Of two values for one tensor the first counts, as in a map.
  template <typename Feeds>
  absl::Status TakeValues(const Feeds& fed) {
    const size_t* place = places.data();
    for (const auto& [output, given] : fed) {
      Tensor& value = values[*place++];
      if (value.IsInitialized()) continue;
      if (!given.is_literal && given.status.ok()) value = given.tensor;
      if (value.IsInitialized()) continue;
      absl::StatusOr<Tensor> converted = internal::ValueAs(given, output.type());
      if (!converted.ok()) {
        return internal::WithContext(converted.status(),
                                     Text("the feed for \"", output.name(), "\""));
      }
      value = *std::move(converted);
    }
    return absl::OkStatus();
  }

  Endpoints feeds;
  Endpoints fetches;
  absl::InlinedVector<Node*, 2> targets;
  absl::InlinedVector<size_t, 4> places;  // Of each feed among `values`.
  absl::InlinedVector<Tensor, 4> values;  // Unset between runs.
  std::optional<Callable> callable;
};

// The latest call of each thread. A thread that repeats it takes no lock and looks nothing up.
struct ClientSession::RecentCalls : internal::ObjectPool<Call> {};

ClientSession::ClientSession(const Scope& scope, const SessionOptions& options)
    : scope_(scope),
      session_(scope.graph_as_shared_ptr(), options),
      recent_(std::make_shared<RecentCalls>()) {}

template <typename Feeds>
absl::Status ClientSession::RunWith(const RunOptions& options, const Feeds& feeds,
                                    const std::vector<Output>& fetches,
                                    const std::vector<Operation>& targets,
                                    std::vector<Tensor>* outputs, Profile* profile) const {
  absl::Status outcome = internal::Guarded([&]() -> absl::Status {
    if (!scope_.ok()) return scope_.status();
    std::unique_ptr<Call> call = recent_->Take();
    if (!call->Is(feeds, fetches, targets)) {
      RUNNEL_RETURN_IF_ERROR(call->Become(*this, feeds, fetches, targets, options));
    }
    RUNNEL_RETURN_IF_ERROR(call->TakeValues(feeds));
    absl::Status status = call->callable->Run(call->values, outputs, options, profile);
    for (Tensor& value : call->values) internal::TensorAccess::Release(value);
    recent_->Return(std::move(call));
    return status;
  });
  if (outputs && !outcome.ok()) outputs->clear();
  return outcome;
}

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
  return RunWith(options, feeds, fetches, targets, outputs, profile);
}

absl::Status ClientSession::Run(std::initializer_list<FeedType::value_type> feeds,
                                const std::vector<Output>& fetches,
                                std::vector<Tensor>* outputs) const {
  return Run(feeds, fetches, {}, outputs);
}

absl::Status ClientSession::Run(std::initializer_list<FeedType::value_type> feeds,
                                const std::vector<Output>& fetches,
                                const std::vector<Operation>& targets,
                                std::vector<Tensor>* outputs) const {
  return RunWith(RunOptions(), feeds, fetches, targets, outputs, nullptr);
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
