// Which variables, tables and other resources a model is loaded for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph.h"

namespace runnel::internal {

// Whether a failure says nothing of the resource at hand: the time or the memory has run out.
bool StopsLoading(const absl::Status& status);

// Whether the node gives a handle or a reference, or might, since its op is unknown.
bool MayGiveResource(const Node& node);

// Whether Runnel has the ops that make this resource. If not, a run that needs it says so, and
// there is no point in restoring or initialising it.
bool CanMake(const Graph& graph, const Node& resource);

class ResourceNeeds {
 public:
  // `roots` are the nodes that will be run, with `feeds` fed. With no roots that is not known.
  // `graph` must outlive the object.
  ResourceNeeds(const Graph& graph, Endpoints feeds, std::vector<Node*> roots)
      : graph_(graph), feeds_(std::move(feeds)), roots_(std::move(roots)) {}

  // Whether the roots are known to use the resource that this node gives.
  bool IsUsed(const Node& resource) const;
  // The same, but true if the roots are not known.
  bool MayBeUsed(const Node& resource) const { return roots_.empty() || IsUsed(resource); }

  // The needs of these roots and some more. Unknown needs stay unknown.
  ResourceNeeds With(const std::vector<Node*>& more) const;

 private:
  const Graph& graph_;
  Endpoints feeds_;
  std::vector<Node*> roots_;
  mutable std::optional<HashSet<absl::string_view>> used_;  // Found when first asked for.
};

}  // namespace runnel::internal
