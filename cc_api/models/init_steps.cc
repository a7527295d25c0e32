#include "runnel/cc_api/models/init_steps.h"

#include <algorithm>

#include "runnel/executor/session_resources.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {
namespace {

// What the NoOp nodes among `init_ops` wait for, and the other nodes themselves.
std::vector<Node*> StepsOf(const std::vector<Node*>& init_ops) {
  std::vector<Node*> steps, waiting(init_ops.rbegin(), init_ops.rend());
  HashSet<const Node*> seen;
  while (!waiting.empty()) {
    Node* node = waiting.back();
    waiting.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->type_string() != "NoOp" || !node->status().ok()) {
      steps.push_back(node);
      continue;
    }
    waiting.insert(waiting.end(), node->control_inputs().rbegin(), node->control_inputs().rend());
  }
  return steps;
}

std::vector<Node*> NodesOfStep(const Graph& graph, Node* step) {
  return NeededNodes(graph, {}, {}, {step}).value_or(std::vector{step});
}

// The resources that these nodes may change.
std::vector<const Node*> ResourcesSetUpBy(const std::vector<Node*>& nodes) {
  std::vector<const Node*> resources;
  for (const Node* node : nodes) {
    if (!HasEffect(*node) && !HasUnknownOp(*node)) continue;
    for (const Endpoint& input : node->inputs()) {
      const Node* source = input.node;
      // Savers and initialisers put one or two on the way. A bound also ends a cycle.
      for (int hop = 0; hop < 8 && source->type_string() == "Identity"; ++hop) {
        if (source->num_inputs() > 0 && source->output_type(0) == DT_RESOURCE) {
          source = source->input(0).node;
        }
      }
      if (MayGiveResource(*source)) resources.push_back(source);
    }
  }
  return resources;
}

bool IsNeeded(const Graph& graph, Node* step, const ResourceNeeds& needs) {
  const std::vector<Node*> nodes = NodesOfStep(graph, step);
  const std::vector<const Node*> resources = ResourcesSetUpBy(nodes);
  const auto is_used = [&](const Node* node) {
    return needs.IsUsed(*node) && CanMake(graph, *node);
  };
  // A function may reach a resource by its name.
  return std::ranges::any_of(resources, is_used) || needs.IsUsed(*step) ||
         (resources.empty() && CheckOpsAreKnown(graph, nodes).ok());
}

absl::Status Run(const Session& session, const std::vector<Node*>& targets,
                 const RunOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable, session.Prepare({}, {}, targets, options));
  return callable.Run({}, nullptr, options);
}

}  // namespace

std::vector<std::string> NeededInitSteps(const Graph& graph, const std::vector<Node*>& init_ops,
                                         const ResourceNeeds& needs) {
  std::vector<std::string> names;
  for (Node* step : StepsOf(init_ops)) {
    if (IsNeeded(graph, step, needs)) names.push_back(step->name());
  }
  return names;
}

absl::Status RunInitOps(const Session& session, const std::vector<Node*>& init_ops,
                        const ResourceNeeds& needs, const RunOptions& options) {
  if (init_ops.empty()) return absl::OkStatus();
  const absl::Status whole = Run(session, init_ops, options);
  if (whole.ok() || StopsLoading(whole)) return whole;
  RUNNEL_ASSIGN_OR_RETURN(const SessionResources resources, SessionResources::Of(session));
  const Graph& graph = resources.graph();
  // One step may read what another sets up, so those that fail get a second turn.
  std::vector<Node*> steps = StepsOf(init_ops);
  for (const bool is_last_turn : {false, true}) {
    for (Node* step : std::exchange(steps, {})) {
      absl::Status status = Run(session, {step}, options);
      if (status.ok()) continue;
      if (StopsLoading(status) || (is_last_turn && IsNeeded(graph, step, needs))) return status;
      steps.push_back(step);
      if (!is_last_turn) continue;
      for (const Node* resource : ResourcesSetUpBy(NodesOfStep(graph, step))) {
        resources.MarkUnfilled(*resource, status);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
