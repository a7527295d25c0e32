#include "runnel/graph/subgraph.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/tensor_name.h"

namespace runnel::internal {
namespace {

absl::Status NotInGraph(const Graph& graph, absl::string_view what, absl::string_view name) {
  std::vector<absl::string_view> names;
  for (const Node* node : graph.nodes()) names.push_back(node->name());
  return Error(absl::StatusCode::kNotFound, "no ", what, " \"", name, "\" in the graph",
               Suggestion(ParseTensorName(name).node, names));
}

}  // namespace

absl::Status NoSuchOutput(const Endpoint& output) {
  return Error(absl::StatusCode::kNotFound, "no tensor \"", output.name(),
               "\": ", NodeLabel(output.node->name(), output.node->type_string(), {}), " has ",
               output.node->num_outputs(),
               output.node->num_outputs() == 1 ? " output" : " outputs");
}

absl::StatusOr<Endpoint> FindTensor(const Graph& graph, absl::string_view name) {
  const TensorName parsed = ParseTensorName(name);
  const Endpoint output{parsed.is_control ? nullptr : graph.FindNode(parsed.node), parsed.index};
  if (!output.node) return NotInGraph(graph, "tensor", name);
  // A broken node has no outputs to count, but it can still be fed.
  const int count = output.node->num_outputs();
  if (count > 0 && output.index >= count) return NoSuchOutput(output);
  return output;
}

absl::StatusOr<Node*> FindTarget(const Graph& graph, absl::string_view name) {
  if (Node* node = graph.FindNode(ParseTensorName(name).node)) return node;
  return NotInGraph(graph, "node", name);
}

absl::StatusOr<Subgraph> ExtractSubgraph(const Graph& graph, absl::Span<const Feed> feeds,
                                         absl::Span<const Endpoint> fetches,
                                         absl::Span<Node* const> targets, Unfed unfed) {
  Copier copier(graph, unfed);
  RUNNEL_RETURN_IF_ERROR(copier.AddFeeds(feeds));
  std::vector<Endpoint> fed;
  for (const Feed& feed : feeds) fed.push_back(feed.tensor);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          NeededNodes(graph, fed, fetches, targets));
  if (std::ranges::any_of(needed, [](const Node* node) { return HasUnknownOp(*node); })) {
    RUNNEL_RETURN_IF_ERROR(CheckOpsAreKnown(graph, needed));
  }
  if (std::ranges::none_of(needed, [](const Node* node) { return NeedsLowering(*node); })) {
    for (const Node* node : needed) RUNNEL_RETURN_IF_ERROR(copier.Copy(*node));
    return copier.Finish(fetches, targets);
  }
  const absl::StatusOr<Subgraph> lowered = Lower(graph, copier, needed, fetches, targets);
  // Lowering stops at the first unknown op in a function, but the user wants to hear of all.
  if (absl::IsNotFound(lowered.status())) RUNNEL_RETURN_IF_ERROR(CheckOpsAreKnown(graph, needed));
  RUNNEL_RETURN_IF_ERROR(lowered.status());
  return Specialize(*lowered, feeds);
}

absl::StatusOr<Subgraph> Specialize(const Subgraph& subgraph, absl::Span<const Feed> feeds) {
  std::vector<Feed> own(feeds.begin(), feeds.end());
  for (size_t i = 0; i < own.size(); ++i) own[i].tensor = {subgraph.feeds[i], 0};
  Copier copier(*subgraph.graph, Unfed::kMayYetBeFed);
  RUNNEL_RETURN_IF_ERROR(copier.AddFeeds(own));
  for (const Node* node : subgraph.graph->nodes()) {
    if (&node->schema() == FeedSchema() || node == subgraph.results) continue;
    RUNNEL_RETURN_IF_ERROR(copier.Copy(*node));
  }
  return copier.Finish(subgraph.results->inputs(), subgraph.results->control_inputs());
}

bool HasUnknownOp(const Node& node) { return absl::IsNotFound(node.schema().status); }

}  // namespace runnel::internal
