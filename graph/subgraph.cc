#include "runnel/graph/subgraph.h"

#include <map>

#include "absl/container/flat_hash_map.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/tensor_name.h"

namespace runnel::internal {
namespace {

constexpr size_t kMaxCycleNodesShown = 8;

absl::Status NotInGraph(const Graph& graph, absl::string_view what, absl::string_view name) {
  std::vector<absl::string_view> names;
  for (const Node* node : graph.nodes()) names.push_back(node->name());
  return Error(absl::StatusCode::kNotFound, "no ", what, " \"", name, "\" in the graph",
               Suggestion(ParseTensorName(name).node, names));
}

absl::Status NoSuchOutput(const Endpoint& output) {
  return Error(absl::StatusCode::kNotFound, "no tensor \"", output.name(),
               "\": ", NodeLabel(output.node->name(), output.node->type_string(), {}), " has ",
               output.node->num_outputs(),
               output.node->num_outputs() == 1 ? " output" : " outputs");
}

// The ends of a subgraph belong to no registry.
const OpSchema* FeedSchema() {
  static const auto* const schema = new OpSchema{.name = "_Feed", .traits = {.stateful = true}};
  return schema;
}

const OpSchema* ResultsSchema() {
  static const auto* const schema = new OpSchema{.name = "_Results", .traits = {.stateful = true}};
  return schema;
}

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
    const bool only_stands_in =
        node->type_string().starts_with("Placeholder") || &node->schema() == FeedSchema();
    return only_stands_in ? Source({node, 0}) : node;
  }

  absl::Status Visit(Node* root) {
    RUNNEL_RETURN_IF_ERROR(Enter(root));
    while (!path_.empty()) {
      Node* node = path_.back().node;
      const int edge = path_.back().next_edge++;
      const int control_edge = edge - node->num_inputs();
      if (control_edge < 0) {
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
    if (marks_[node->id()] == Mark::kOnPath) {
      // Loops are cycles of control-flow ops, so the missing ops are the news.
      if (std::ranges::any_of(path_, [](const Stop& stop) { return HasUnknownOp(*stop.node); })) {
        return absl::OkStatus();
      }
      return CycleThrough(node);
    }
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

  absl::flat_hash_set<Endpoint> feeds_;
  std::vector<Mark> marks_;
  std::vector<bool> has_feed_;
  std::vector<Stop> path_;
  std::vector<Node*> order_;
};

absl::Status CheckOpsAreKnown(const std::vector<Node*>& nodes) {
  std::map<absl::string_view, std::vector<const Node*>> users;
  for (const Node* node : nodes) {
    if (HasUnknownOp(*node)) users[node->type_string()].push_back(node);
  }
  if (users.empty()) return absl::OkStatus();
  std::string list;
  for (const auto& [op, group] : users) {
    list += Text(list.empty() ? "" : ", ", op, " (node \"", group[0]->name(), "\"",
                 group.size() > 1 ? Text(" and ", group.size() - 1, " more") : "", ")");
  }
  return Error(absl::StatusCode::kUnimplemented, "the graph needs ", users.size(),
               users.size() == 1 ? " op" : " ops", " that Runnel lacks: ", list);
}

class Copier {
 public:
  explicit Copier(const Graph& source) : copies_(source.num_nodes()) {
    subgraph_.graph = std::make_unique<Graph>(source.registry(), GraphEditor::evaluator(source));
  }

  absl::Status AddFeed(const Feed& feed) {
    Node* node = GraphEditor::Append(*subgraph_.graph,
                                     {.name = feed.tensor.node->name(), .schema = FeedSchema()});
    GraphEditor::ports(*node).push_back({.type = feed.type, .shape = feed.shape});
    subgraph_.feeds.push_back(node);
    if (fed_.emplace(feed.tensor, node).second) return absl::OkStatus();
    return InvalidArgument("tensor \"", feed.tensor.name(), "\" is fed twice");
  }

  absl::Status Copy(const Node& node, Unfed unfed) {
    RUNNEL_RETURN_IF_ERROR(AtNode(node.status(), node.spec()));
    NodeSpec spec = node.spec();
    Translate(spec);
    if (unfed == Unfed::kTakesDefault && node.type_string() == "PlaceholderWithDefault") {
      // Inference can then see the default's shape and value.
      spec.schema = subgraph_.graph->registry().Find("Identity");
      spec.attrs = {{"T", node.attrs()["dtype"]}};
    }
    RUNNEL_ASSIGN_OR_RETURN(copies_[node.id()],
                            GraphEditor::AddUnnamed(*subgraph_.graph, std::move(spec)));
    return absl::OkStatus();
  }

  absl::StatusOr<Subgraph> Finish(absl::Span<const Endpoint> fetches,
                                  absl::Span<Node* const> targets) {
    NodeSpec spec{.name = "results",
                  .schema = ResultsSchema(),
                  .inputs = {fetches.begin(), fetches.end()},
                  .control_inputs = {targets.begin(), targets.end()}};
    Translate(spec);
    for (const Endpoint& fetch : spec.inputs) {
      if (fetch.index < 0 || fetch.index >= fetch.node->num_outputs()) return NoSuchOutput(fetch);
    }
    subgraph_.results = GraphEditor::Append(*subgraph_.graph, std::move(spec));
    return std::move(subgraph_);
  }

 private:
  void Translate(NodeSpec& spec) const {
    for (Endpoint& input : spec.inputs) {
      const auto feed = fed_.find(input);
      input = feed != fed_.end() ? Endpoint{feed->second, 0}
                                 : Endpoint{copies_[input.node->id()], input.index};
    }
    for (Node*& input : spec.control_inputs) input = copies_[input->id()];
    std::erase(spec.control_inputs, nullptr);  // Those that were fed.
  }

  Subgraph subgraph_;
  std::vector<Node*> copies_;
  absl::flat_hash_map<Endpoint, Node*> fed_;
};

}  // namespace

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

absl::StatusOr<std::vector<Node*>> NeededNodes(const Graph& graph, absl::Span<const Endpoint> feeds,
                                               absl::Span<const Endpoint> fetches,
                                               absl::Span<Node* const> targets) {
  Walk walk(graph, feeds);
  for (const Endpoint& fetch : fetches) RUNNEL_RETURN_IF_ERROR(walk.Visit(walk.Source(fetch)));
  for (Node* target : targets) RUNNEL_RETURN_IF_ERROR(walk.Visit(walk.Source(target)));
  return walk.TakeOrder();
}

absl::StatusOr<Subgraph> ExtractSubgraph(const Graph& graph, absl::Span<const Feed> feeds,
                                         absl::Span<const Endpoint> fetches,
                                         absl::Span<Node* const> targets, Unfed unfed) {
  Copier copier(graph);
  std::vector<Endpoint> fed;
  for (const Feed& feed : feeds) {
    RUNNEL_RETURN_IF_ERROR(copier.AddFeed(feed));
    fed.push_back(feed.tensor);
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          NeededNodes(graph, fed, fetches, targets));
  RUNNEL_RETURN_IF_ERROR(CheckOpsAreKnown(needed));
  for (const Node* node : needed) RUNNEL_RETURN_IF_ERROR(copier.Copy(*node, unfed));
  return copier.Finish(fetches, targets);
}

bool HasUnknownOp(const Node& node) { return absl::IsNotFound(node.schema().status); }

}  // namespace runnel::internal
