// A sketch is a Subgraph whose nodes have checked types, but no shapes yet. While it is being
// lowered, it may still hold calls and control-flow ops.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/region.h"

namespace runnel::internal {

DataTypeVector OutputTypes(const Node& node);
DataTypeVector TypesOf(absl::Span<const Endpoint> values);

// The value that a chain of Identity nodes hands on. If `waits` is given, it gets their control
// inputs.
Endpoint SkipIdentities(Endpoint value, std::vector<Node*>* waits = nullptr);

// The same for many values of a sorted sketch, in time that does not grow with the chains.
class IdentityChains {
 public:
  explicit IdentityChains(const Subgraph& sketch);

  Endpoint Skip(const Endpoint& value) const {
    return sources_[value.node->id()].node ? sources_[value.node->id()] : value;
  }

 private:
  std::vector<Endpoint> sources_;  // By node id. Null for other ops.
};

// By node id: whether the node has an effect, or needs one that has.
std::vector<bool> FindNodesAfterEffects(const Subgraph& sketch);

// Marks the feeds that some node reads.
void MarkReadFeeds(const Subgraph& sketch, std::vector<bool>& is_read);

// Edits a sketch. New nodes are not checked, and the sketch is in no order until Tidy.
class SketchEditor {
 public:
  explicit SketchEditor(Subgraph& subgraph) : subgraph_(subgraph) {}

  Node* Add(NodeSpec spec, const DataTypeVector& output_types);
  // These take the name and the source line of `like`.
  Node* Add(const NodeSpec& like, absl::string_view op, Endpoints inputs, AttrMap attrs,
            std::vector<Node*> waits = {});
  Endpoint AddIdentity(const NodeSpec& like, const Endpoint& value, std::vector<Node*> waits = {});
  Node* AddNoOp(const NodeSpec& like, std::vector<Node*> waits);
  Node* AddRegion(const NodeSpec& like, Region region, Endpoints inputs, std::vector<Node*> waits,
                  const DataTypeVector& output_types);

  // Makes a node of one output an Identity of `value`, or a node of none a NoOp. It keeps its
  // control inputs.
  void MakeIdentity(Node& node, const Endpoint& value);
  void MakeNoOp(Node& node);

  // At the next Tidy, whatever reads `from` or waits for it turns to `to`.
  void Redirect(const Endpoint& from, const Endpoint& to) { values_[from] = to; }
  void Redirect(const Node* from, Node* to) { waits_[from] = to; }

  // Drops the nodes that are not needed, and sorts the rest. Fails on a cycle.
  absl::Status Tidy();

 private:
  Subgraph& subgraph_;
  HashMap<Endpoint, Endpoint> values_;
  HashMap<const Node*, Node*> waits_;
};

// Part of a graph, copied as a sketch of its own.
struct ExtractedBody {
  Subgraph body;
  Endpoints captures;        // The outer value for each feed.
  std::vector<Node*> waits;  // The outer nodes that members wait for.
  std::vector<const Node*> members;
};

// Copies the members that `fetches` and `targets` need. The first feeds stand for `captures`, and
// one is added for each other value that comes from outside. Each of `captures` is the first
// output of its node, and the only one that is read; control edges from that node go to its feed.
absl::StatusOr<ExtractedBody> ExtractBody(const Graph& graph, const Endpoints& captures,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<Node* const> targets,
                                          absl::FunctionRef<bool(const Node&)> is_member);

// A whole copy. The bodies of regions are shared.
Subgraph CopySketch(const Subgraph& subgraph);

}  // namespace runnel::internal
