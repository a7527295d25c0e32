#include "runnel/graph/lowering/sketch.h"

#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/placeholder.h"

namespace runnel::internal {
namespace {

bool IsIdentity(const Node& node) {
  return node.type_string() == "Identity" || node.type_string() == "RefIdentity";
}

class BodyExtractor {
 public:
  BodyExtractor(const Graph& graph, absl::FunctionRef<bool(const Node&)> is_member)
      : extracted_{.body = NewSubgraph(graph)}, editor_(extracted_.body), is_member_(is_member) {}

  Endpoint Capture(const Endpoint& value) {
    const auto [entry, is_new] = feeds_.emplace(value, nullptr);
    if (is_new) {
      entry->second =
          editor_.Add({.name = value.node->name(), .schema = FeedSchema()}, {value.type()});
      extracted_.body.feeds.push_back(entry->second);
      extracted_.captures.push_back(value);
    }
    return {entry->second, 0};
  }

  // The value's feed then stands for its node as well.
  void CaptureWithNode(const Endpoint& value) { copies_[value.node] = Capture(value).node; }

  absl::StatusOr<ExtractedBody> Finish(NodeSpec results) && {
    for (const Endpoint& fetch : results.inputs) RUNNEL_RETURN_IF_ERROR(Visit(fetch.node));
    for (const Node* target : results.control_inputs) RUNNEL_RETURN_IF_ERROR(Visit(target));
    extracted_.body.results = Copy(std::move(results), {});
    RUNNEL_RETURN_IF_ERROR(editor_.Tidy());
    return std::move(extracted_);
  }

 private:
  // Depth first, with its own stack. A node on the path has an entry, but no copy yet.
  absl::Status Visit(const Node* root) {
    std::vector<std::pair<const Node*, int>> path;
    const auto enter = [&](const Node* node) {
      if (!is_member_(*node)) return absl::OkStatus();
      const auto [entry, is_new] = copies_.emplace(node, nullptr);
      if (is_new) path.emplace_back(node, 0);
      if (is_new || entry->second) return absl::OkStatus();
      return InvalidArgument("the graph has a cycle through \"", node->name(), "\"");
    };
    RUNNEL_RETURN_IF_ERROR(enter(root));
    while (!path.empty()) {
      const Node* node = path.back().first;
      const int edge = path.back().second++;
      const int control_edge = edge - node->num_inputs();
      if (control_edge < std::ssize(node->control_inputs())) {
        RUNNEL_RETURN_IF_ERROR(enter(control_edge < 0 ? node->input(edge).node
                                                      : node->control_inputs()[control_edge]));
        continue;
      }
      copies_[node] = Copy(SpecOf(*node), OutputTypes(*node));
      extracted_.members.push_back(node);
      path.pop_back();
    }
    return absl::OkStatus();
  }

  Node* Copy(NodeSpec spec, const DataTypeVector& output_types) {
    for (Endpoint& input : spec.inputs) {
      const auto copy = copies_.find(input.node);
      input = copy == copies_.end() ? Capture(input) : Endpoint{copy->second, input.index};
    }
    for (Node*& input : spec.control_inputs) {
      const auto copy = copies_.find(input);
      if (copy == copies_.end() && waits_.insert(input).second) extracted_.waits.push_back(input);
      input = copy == copies_.end() ? nullptr : copy->second;
    }
    std::erase(spec.control_inputs, nullptr);
    return editor_.Add(std::move(spec), output_types);
  }

  ExtractedBody extracted_;
  SketchEditor editor_;
  absl::FunctionRef<bool(const Node&)> is_member_;
  HashMap<const Node*, Node*> copies_;
  HashMap<Endpoint, Node*> feeds_;
  HashSet<const Node*> waits_;
};

NodeSpec SpecLike(const NodeSpec& like, Endpoints inputs, std::vector<Node*> waits) {
  return {.name = like.name,
          .inputs = std::move(inputs),
          .control_inputs = std::move(waits),
          .source = like.source};
}

}  // namespace

DataTypeVector OutputTypes(const Node& node) {
  DataTypeVector types(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) types[i] = node.output_type(i);
  return types;
}

DataTypeVector TypesOf(absl::Span<const Endpoint> values) {
  DataTypeVector types;
  for (const Endpoint& value : values) types.push_back(value.type());
  return types;
}

Endpoint SkipIdentities(Endpoint value, std::vector<Node*>* waits) {
  while (IsIdentity(*value.node)) {
    const std::vector<Node*>& own = value.node->control_inputs();
    if (waits) waits->insert(waits->end(), own.begin(), own.end());
    value = value.node->input(0);
  }
  return value;
}

IdentityChains::IdentityChains(const Subgraph& sketch) {
  for (const Node* node : sketch.graph->nodes()) {
    sources_.push_back(IsIdentity(*node) ? Skip(node->input(0)) : Endpoint());
  }
}

std::vector<bool> FindNodesAfterEffects(const Subgraph& sketch) {
  std::vector<bool> is_after;
  const auto is_marked = [&](const Node* node) -> bool { return is_after[node->id()]; };
  for (const Node* node : sketch.graph->nodes()) {
    is_after.push_back(HasEffect(*node) ||
                       std::ranges::any_of(node->inputs(), is_marked, &Endpoint::node) ||
                       std::ranges::any_of(node->control_inputs(), is_marked));
  }
  return is_after;
}

void MarkReadFeeds(const Subgraph& sketch, std::vector<bool>& is_read) {
  for (const Node* node : sketch.graph->nodes()) {
    for (const Endpoint& input : node->inputs()) {
      if (input.node->id() < std::ssize(sketch.feeds)) is_read[input.node->id()] = true;
    }
  }
}

Node* SketchEditor::Add(NodeSpec spec, const DataTypeVector& output_types) {
  Node* node = GraphEditor::Append(*subgraph_.graph, std::move(spec));
  for (const DataType type : output_types) GraphEditor::ports(*node).push_back({.type = type});
  return node;
}

Node* SketchEditor::Add(const NodeSpec& like, absl::string_view op, Endpoints inputs, AttrMap attrs,
                        std::vector<Node*> waits) {
  NodeSpec spec = SpecLike(like, std::move(inputs), std::move(waits));
  spec.schema = subgraph_.graph->registry().Find(op);
  spec.attrs = std::move(attrs);
  Node* node = GraphEditor::Append(*subgraph_.graph, std::move(spec));
  GraphEditor::MakePorts(*node);
  return node;
}

Endpoint SketchEditor::AddIdentity(const NodeSpec& like, const Endpoint& value,
                                   std::vector<Node*> waits) {
  return {Add(like, "Identity", {value}, {{"T", value.type()}}, std::move(waits)), 0};
}

Node* SketchEditor::AddNoOp(const NodeSpec& like, std::vector<Node*> waits) {
  return Add(like, "NoOp", {}, {}, std::move(waits));
}

Node* SketchEditor::AddRegion(const NodeSpec& like, Region region, Endpoints inputs,
                              std::vector<Node*> waits, const DataTypeVector& output_types) {
  NodeSpec spec = SpecLike(like, std::move(inputs), std::move(waits));
  SetRegion(std::move(region), spec);
  return Add(std::move(spec), output_types);
}

void SketchEditor::MakeIdentity(Node& node, const Endpoint& value) {
  NodeSpec& spec = GraphEditor::spec(node);
  spec.schema = subgraph_.graph->registry().Find("Identity");
  spec.attrs = {{"T", value.type()}};
  spec.inputs = Endpoints{value};
}

void SketchEditor::MakeNoOp(Node& node) {
  GraphEditor::spec(node).schema = subgraph_.graph->registry().Find("NoOp");
}

absl::Status SketchEditor::Tidy() {
  for (Node* node : subgraph_.graph->nodes()) {
    if (values_.empty() && waits_.empty()) break;
    NodeSpec& spec = GraphEditor::spec(*node);
    for (Endpoint& input : spec.inputs) {
      if (const auto to = values_.find(input); to != values_.end()) input = to->second;
    }
    for (Node*& input : spec.control_inputs) {
      if (const auto to = waits_.find(input); to != waits_.end()) input = to->second;
    }
  }
  values_.clear();
  waits_.clear();
  std::vector<Node*> roots = subgraph_.feeds;
  roots.push_back(subgraph_.results);
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Node*> order, NeededNodes(*subgraph_.graph, {}, {}, roots));
  GraphEditor::KeepOnly(*subgraph_.graph, std::move(order));
  return absl::OkStatus();
}

absl::StatusOr<ExtractedBody> ExtractBody(const Graph& graph, const Endpoints& captures,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<Node* const> targets,
                                          absl::FunctionRef<bool(const Node&)> is_member) {
  BodyExtractor extractor(graph, is_member);
  for (const Endpoint& value : captures) extractor.CaptureWithNode(value);
  return std::move(extractor).Finish({.name = "results",
                                      .schema = ResultsSchema(),
                                      .inputs = {fetches.begin(), fetches.end()},
                                      .control_inputs = {targets.begin(), targets.end()}});
}

Subgraph CopySketch(const Subgraph& subgraph) {
  Subgraph copy = NewSubgraph(*subgraph.graph);
  SketchEditor editor(copy);
  const std::vector<Node*>& nodes = copy.graph->nodes();
  for (const Node* node : subgraph.graph->nodes()) {
    NodeSpec spec = SpecOf(*node);
    for (Endpoint& input : spec.inputs) input.node = nodes[input.node->id()];
    for (Node*& input : spec.control_inputs) input = nodes[input->id()];
    editor.Add(std::move(spec), OutputTypes(*node));
  }
  for (const Node* feed : subgraph.feeds) copy.feeds.push_back(nodes[feed->id()]);
  copy.results = nodes.back();
  return copy;
}

}  // namespace runnel::internal
