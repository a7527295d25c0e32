#include "runnel/cc_api/models/init_steps.h"

#include <algorithm>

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

bool IsNeeded(const Graph& graph, Node* step, const ResourceNeeds& needs) {
  const std::vector<Node*> nodes = NeededNodes(graph, {}, {}, {step}).value_or(std::vector{step});
  bool sets_up_any = false;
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
      if (!MayGiveResource(*source)) continue;
      if (needs.IsUsed(*source) && CanMake(graph, *source)) return true;
      sets_up_any = true;
    }
  }
  // A function may reach a resource by its name.
  return needs.IsUsed(*step) || (!sets_up_any && CheckOpsAreKnown(graph, nodes).ok());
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
  // One step may read what another sets up, so those that fail get a second turn.
  std::vector<Node*> steps = StepsOf(init_ops);
  for (const bool is_last_turn : {false, true}) {
    for (Node* step : std::exchange(steps, {})) {
      const absl::Status status = Run(session, {step}, options);
      if (status.ok()) continue;
      if (StopsLoading(status) || (is_last_turn && IsNeeded(*session.graph(), step, needs))) {
        return status;
      }
      steps.push_back(step);
    }
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
