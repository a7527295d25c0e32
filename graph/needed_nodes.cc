// Finding the nodes that a run needs.

#include "runnel/base/hash_tables.h"
#include "runnel/base/interruption.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/placeholder.h"

namespace runnel::internal {
namespace {

constexpr size_t kMaxCycleNodesShown = 8;

// A depth-first walk with its own stack, since a graph may be a million nodes deep.
class Walk {
 public:
  Walk(const Graph& graph, absl::Span<const Endpoint> feeds)
      : feeds_(feeds.begin(), feeds.end()),
        marks_(graph.num_nodes()),
        has_feed_(graph.num_nodes()) {
    for (const Endpoint& feed : feeds) has_feed_[feed.node->id()] = true;
  }

  // The node that must run to give `output`; null if it is fed.
  Node* Source(const Endpoint& output) const {
    return has_feed_[output.node->id()] && feeds_.contains(output) ? nullptr : output.node;
  }
  // A control edge from a fed placeholder waits for nothing. Other nodes still run for it.
  Node* Source(Node* node) const {
    const bool only_stands_in = IsPlaceholderOrDefault(*node) || &node->schema() == FeedSchema();
    return only_stands_in ? Source({node, 0}) : node;
  }

  absl::Status Visit(Node* root) {
    waiting_roots_.push_back(root);
    while (!path_.empty() || !waiting_roots_.empty()) {
      if (path_.empty()) {
        RUNNEL_RETURN_IF_ERROR(Enter(waiting_roots_.back()));
        waiting_roots_.pop_back();
        continue;
      }
      Node* node = path_.back().node;
      const int edge = path_.back().next_edge++;
      const int control_edge = edge - node->num_inputs();
      if (control_edge < 0 && IsBackEdge(*node, edge)) {
        waiting_roots_.push_back(Source(node->input(edge)));
      } else if (control_edge < 0) {
        RUNNEL_RETURN_IF_ERROR(Enter(Source(node->input(edge))));
      } else if (control_edge < std::ssize(node->control_inputs())) {
        RUNNEL_RETURN_IF_ERROR(Enter(Source(node->control_inputs()[control_edge])));
      } else {
        marks_[node->id()] = Mark::kDone;
        order_.push_back(node);
        path_.pop_back();
      }
    }
    return absl::OkStatus();
  }

  std::vector<Node*> TakeOrder() { return std::move(order_); }

 private:
  enum class Mark : uint8_t { kNew, kOnPath, kDone };
  struct Stop {
    Node* node;
    int next_edge = 0;
  };

  absl::Status Enter(Node* node) {
    if (!node || marks_[node->id()] == Mark::kDone) return absl::OkStatus();
    if (marks_[node->id()] == Mark::kOnPath) return CycleThrough(node);
    StopIfInterrupted();
    marks_[node->id()] = Mark::kOnPath;
    path_.push_back({node});
    return absl::OkStatus();
  }

  absl::Status CycleThrough(const Node* node) const {
    std::string names = Text("\"", node->name(), "\"");
    size_t shown = 0;
    for (auto stop = path_.rbegin(); stop->node != node; ++stop) {
      if (++shown <= kMaxCycleNodesShown) names += Text(" -> \"", stop->node->name(), "\"");
    }
    return InvalidArgument("the graph has a cycle: ", names,
                           shown > kMaxCycleNodesShown ? " -> ..." : "", " -> \"", node->name(),
                           "\"");
  }

  HashSet<Endpoint> feeds_;
  std::vector<Mark> marks_;
  std::vector<bool> has_feed_;
  std::vector<Stop> path_;
  std::vector<Node*> waiting_roots_;
  std::vector<Node*> order_;
};

}  // namespace

absl::StatusOr<std::vector<Node*>> NeededNodes(const Graph& graph, absl::Span<const Endpoint> feeds,
                                               absl::Span<const Endpoint> fetches,
                                               absl::Span<Node* const> targets) {
  Walk walk(graph, feeds);
  for (const Endpoint& fetch : fetches) RUNNEL_RETURN_IF_ERROR(walk.Visit(walk.Source(fetch)));
  for (Node* target : targets) RUNNEL_RETURN_IF_ERROR(walk.Visit(walk.Source(target)));
  return walk.TakeOrder();
}

}  // namespace runnel::internal
