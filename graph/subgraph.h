// Cutting out the part of a graph that a run needs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/graph/graph.h"
#include "runnel/graph/inference/contents.h"

namespace runnel::internal {

// The tensor called "node" or "node:index", or an error that suggests the nearest name.
absl::StatusOr<Endpoint> FindTensor(const Graph& graph, absl::string_view name);
// The same for a node. "node:index" names its node.
absl::StatusOr<Node*> FindTarget(const Graph& graph, absl::string_view name);
absl::Status NoSuchOutput(const Endpoint& output);

struct Feed {
  Endpoint tensor;
  DataType type = DT_INVALID;
  PartialShape shape;
  std::shared_ptr<const Tensor> value;       // If it is known, readers get a Const.
  std::shared_ptr<const Contents> contents;  // Of a handle.
};

// A graph in which every node is valid and comes after its inputs. It has no calls, no Ref values
// and no control-flow ops, but it may have regions (region.h).
struct Subgraph {
  std::unique_ptr<Graph> graph;
  std::vector<Node*> feeds;  // The first nodes.
  // The last node. Its inputs are the fetches, and its control inputs the targets.
  Node* results = nullptr;
};

// The nodes that `fetches` and `targets` need when `feeds` replace their tensors, each after its
// inputs, except that a loop's Merge comes before its NextIteration. Broken nodes are included; any
// other cycle is an error.
absl::StatusOr<std::vector<Node*>> NeededNodes(const Graph& graph, absl::Span<const Endpoint> feeds,
                                               absl::Span<const Endpoint> fetches,
                                               absl::Span<Node* const> targets);

// What a PlaceholderWithDefault that is not among the feeds stands for.
enum class Unfed { kMayYetBeFed, kTakesDefault };

// Copies those nodes, lowers them (lowering/lowering.h), and infers their shapes. Fails with all
// the unknown ops among them, or else with the first fault. Placeholders that are not fed are kept.
absl::StatusOr<Subgraph> ExtractSubgraph(const Graph& graph, absl::Span<const Feed> feeds,
                                         absl::Span<const Endpoint> fetches,
                                         absl::Span<Node* const> targets,
                                         Unfed unfed = Unfed::kMayYetBeFed);

// A copy, with shapes inferred from `feeds`, one for each of its own. Feed::tensor is ignored.
absl::StatusOr<Subgraph> Specialize(const Subgraph& subgraph, absl::Span<const Feed> feeds);

// Whether import found no op of the node's name.
bool HasUnknownOp(const Node& node);

}  // namespace runnel::internal
