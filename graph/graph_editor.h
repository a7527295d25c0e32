// The changes to graphs and nodes that import, inference and rewrites make, and users may not.
#pragma once

#include <deque>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph.h"
#include "runnel/graph/node_spec.h"
#include "runnel/graph/node_store.h"

namespace runnel {

namespace internal {
class FunctionLibrary;
}

struct Graph::Storage {
  // An entry keeps its hash, so that the table can grow without visiting every node.
  struct Named {
    explicit Named(Node* node) : node(node), hash(absl::HashOf(absl::string_view(node->name()))) {}

    Node* node;
    size_t hash;
  };
  // Lets the entries be searched by name.
  struct ByName {
    using is_transparent = void;
    size_t operator()(const Named& entry) const { return entry.hash; }
    size_t operator()(absl::string_view name) const { return absl::HashOf(name); }
    bool operator()(const Named& a, absl::string_view name) const { return a.node->name() == name; }
    bool operator()(const Named& a, const Named& b) const {
      return a.hash == b.hash && (*this)(a, b.node->name());
    }
  };

  const OpRegistry* registry;
  NodeEvaluator evaluator;
  internal::NodeStore owned;
  std::vector<Node*> nodes;
  absl::flat_hash_set<Named, ByName, ByName> named;
  // Of functions that are called by name, and stand-ins for unknown ops that hold only an error.
  std::deque<OpSchema> own_schemas;
  std::shared_ptr<internal::FunctionLibrary> library;  // Null if there are no functions.
  bool has_imports = false;                            // Whether anything came from a GraphDef.
};

namespace internal {

class GraphEditor {
 public:
  static Graph::Storage& storage(Graph& graph) { return *graph.storage_; }
  static const Graph::Storage& storage(const Graph& graph) { return *graph.storage_; }
  static NodeEvaluator evaluator(const Graph& graph) { return graph.storage_->evaluator; }

  static NodeSpec& spec(Node& node) { return NodeRecord::Of(node).spec; }
  static absl::InlinedVector<Port, 1>& ports(Node& node) { return NodeRecord::Of(node).ports; }
  static const Port& port(const Endpoint& output) { return ports(*output.node)[output.index]; }
  // Keeps the first error.
  static void NoteError(Node& node, const absl::Status& error) {
    NodeRecord::Of(node).error.Update(error);
  }

  // Checks a node whose inputs are in `graph`, and infers its outputs' types and shapes. Absent
  // attrs come from the inputs (types, and the length of a lone list) or from their defaults. On
  // failure the graph is unchanged, and the message names the node.
  static absl::StatusOr<Node*> Add(Graph& graph, NodeSpec spec);
  // Adds a node with no checks and no outputs. FindNode does not see it.
  static Node* Append(Graph& graph, NodeSpec&& spec);
  // As Add, for a node that FindNode need not see and whose name need not be unique.
  static absl::StatusOr<Node*> AddUnnamed(Graph& graph, NodeSpec&& spec);
  // Gives the node its outputs' types. Its attrs have passed CheckAttrs.
  static void MakePorts(Node& node);

  // Makes `order` the graph's nodes, renumbered, and frees what the others hold. None of the others
  // may be named, or be an input of one that stays.
  static void KeepOnly(Graph& graph, std::vector<Node*> order);
};

}  // namespace internal
}  // namespace runnel
