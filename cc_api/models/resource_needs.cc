#include "runnel/cc_api/models/resource_needs.h"

#include <algorithm>

#include "runnel/graph/op_census.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/graph/subgraph.h"
#include "runnel/proto/function.pb.h"

namespace runnel::internal {
namespace {

// Nodes give one resource if they have one name for it, in the graph or in a function.
HashSet<absl::string_view> NamesOfResources(const Graph& graph,
                                            absl::Span<const Node* const> nodes) {
  HashSet<absl::string_view> names;
  for (const Node* node : nodes) {
    if (!MayGiveResource(*node)) continue;
    const std::string& shared = node->attrs()["shared_name"].String();
    names.emplace(shared.empty() ? node->name() : shared);
  }
  for (const FunctionDef* function : FunctionsReachedBy(graph, nodes)) {
    for (const NodeDef& node : function->node_def()) {
      const auto shared = node.attr().find("shared_name");
      if (shared == node.attr().end()) continue;
      names.emplace(shared->second.s().empty() ? node.name() : shared->second.s());
    }
  }
  return names;
}

}  // namespace

bool StopsLoading(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsResourceExhausted(status) || absl::IsAborted(status);
}

bool MayGiveResource(const Node& node) {
  const std::vector<ArgSchema>& outputs = node.schema().outputs;
  return HasUnknownOp(node) || node.output_type(0) == DT_RESOURCE ||
         (!outputs.empty() && outputs[0].is_ref);
}

bool CanMake(const Graph& graph, const Node& resource) {
  return CheckOpsAreKnown(graph, {&resource}).ok();
}

bool ResourceNeeds::IsUsed(const Node& resource) const {
  if (roots_.empty()) return false;
  if (!used_) {
    // A cycle is reported by the run that meets it.
    used_ =
        NamesOfResources(graph_, NeededNodes(graph_, feeds_, {}, roots_).value_or(graph_.nodes()));
  }
  return std::ranges::any_of(NamesOfResources(graph_, {&resource}),
                             [&](absl::string_view name) { return used_->contains(name); });
}

ResourceNeeds ResourceNeeds::With(const std::vector<Node*>& more) const {
  std::vector<Node*> roots = roots_;
  if (!roots.empty()) roots.insert(roots.end(), more.begin(), more.end());
  return {graph_, feeds_, std::move(roots)};
}

}  // namespace runnel::internal
