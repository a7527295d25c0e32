#include "runnel/cc_api/models/checkpoint.h"

#include <algorithm>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/memory_budget.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/checkpoint/checkpoint_access.h"

namespace runnel {
namespace {

using internal::SessionResources;

absl::StatusOr<std::vector<Node*>> NodesToSave(const Graph& graph, const OutputList& chosen) {
  std::vector<Node*> nodes;
  for (Node* node : graph.nodes()) {
    if (chosen.empty() && internal::IsSaved(*node)) nodes.push_back(node);
  }
  internal::HashSet<Node*> seen;
  for (const Output& output : chosen) {
    const absl::Status status = internal::CheckBelongs(graph, output.node());
    if (!status.ok()) return InvalidArgument("a variable ", status.message());
    Node* node = output.node();
    // A ResourceVariable stands for a read of itself.
    if (node->type_string() == "ReadVariableOp" && node->num_inputs() > 0)
      node = node->input(0).node;
    if (!internal::IsSaved(*node)) {
      return internal::AtNode(InvalidArgument("is not a variable or a mutable table"),
                              internal::SpecOf(*node));
    }
    if (seen.insert(node).second) nodes.push_back(node);
  }
  if (nodes.empty()) return absl::FailedPreconditionError("the graph has no variables");
  return nodes;
}

}  // namespace

absl::Status SaveCheckpoint(const Session& session, const std::string& prefix,
                            const CheckpointOptions& options) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const SessionResources resources, SessionResources::Of(session));
    RUNNEL_ASSIGN_OR_RETURN(const auto nodes, NodesToSave(resources.graph(), options.variables));
    RUNNEL_ASSIGN_OR_RETURN(const auto tensors, resources.Snapshot(nodes));
    return internal::WriteListedCheckpoint(prefix, tensors, options.max_to_keep);
  });
}

absl::Status RestoreCheckpoint(const Session& session, const std::string& prefix,
                               const CheckpointOptions& options) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const SessionResources resources, SessionResources::Of(session));
    RUNNEL_ASSIGN_OR_RETURN(auto nodes, NodesToSave(resources.graph(), options.variables));
    // Tables come first, since filling one may run out of memory.
    std::ranges::partition(nodes, [](const Node* node) { return !internal::NamesVariable(*node); });
    RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
    const internal::MemoryBudget::Scope scope(resources.budget());
    std::vector<std::vector<Tensor>> values(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const std::string& name : internal::SavedNames(*nodes[i])) {
        RUNNEL_ASSIGN_OR_RETURN(values[i].emplace_back(), reader.Read(name));
      }
      RUNNEL_RETURN_IF_ERROR(internal::WithContext(resources.Check(*nodes[i], values[i]), prefix));
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      RUNNEL_RETURN_IF_ERROR(resources.Store(*nodes[i], values[i]));
    }
    return absl::OkStatus();
  });
}

absl::Status SaveCheckpoint(const ClientSession& session, const std::string& prefix,
                            const CheckpointOptions& options) {
  RUNNEL_RETURN_IF_ERROR(session.scope().status());
  return SaveCheckpoint(session.session(), prefix, options);
}

absl::Status RestoreCheckpoint(const ClientSession& session, const std::string& prefix,
                               const CheckpointOptions& options) {
  RUNNEL_RETURN_IF_ERROR(session.scope().status());
  return RestoreCheckpoint(session.session(), prefix, options);
}

}  // namespace runnel
