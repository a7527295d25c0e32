#pragma once

#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/node_spec.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// The ends of a subgraph, which belong to no registry.
const OpSchema* FeedSchema();
const OpSchema* ResultsSchema();

// An empty subgraph with the registry and the evaluator of `like`.
Subgraph NewSubgraph(const Graph& like);

// Builds a subgraph from some of another graph's nodes: first the feeds, then each node after its
// inputs.
class Copier {
 public:
  Copier(const Graph& source, Unfed unfed);

  // Each feed takes the place of its `tensor`.
  absl::Status AddFeeds(absl::Span<const Feed> feeds);
  bool IsFed(const Endpoint& output) const { return fed_.contains(output); }

  // What stands for `output`. Its node is null if that has not been copied.
  Endpoint Translate(const Endpoint& output) const;
  // The spec for a copy of `node`, or the fault that import noted.
  absl::StatusOr<NodeSpec> SpecFor(const Node& node) const;
  Node* CopyOf(const Node& node) const { return copies_[node.id()]; }
  void Record(const Node& node, Node* copy) { copies_[node.id()] = copy; }
  // Adds a copy that is checked and has its shapes inferred.
  absl::Status Copy(const Node& node);

  const Graph& source() const { return source_; }
  Graph& graph() const { return *subgraph_.graph; }
  absl::StatusOr<Subgraph> Finish(absl::Span<const Endpoint> fetches,
                                  absl::Span<Node* const> targets);

 private:
  void Translate(NodeSpec& spec) const;
  [[gnu::noinline]] absl::Status Add(const Node& node);

  const Graph& source_;
  const Unfed unfed_;
  Subgraph subgraph_;
  std::vector<Node*> copies_;
  HashMap<Endpoint, Node*> fed_;
};

// Adds a copy of `node` from its spec with edges into `graph`, checks it, and infers its shapes.
absl::StatusOr<Node*> AddInferredCopy(Graph& graph, const Node& node, NodeSpec spec);

// Adds a Const with no checks.
Node* AppendConstant(Graph& graph, const NodeSpec& like, const Tensor& value);

}  // namespace runnel::internal
