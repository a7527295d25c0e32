#include "runnel/graph/copier.h"

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/graph/region.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Lets inference see the default's shape and value. The graph was built on the declared shape, so a
// default that may not fit it is checked.
void PassOnDefault(const OpRegistry& registry, NodeSpec& spec) {
  const Attribute type = spec.attrs["dtype"];
  const PartialShape declared = spec.attrs["shape"].Shape();
  const bool has_input = !spec.inputs.empty() && spec.inputs[0].node;
  PartialShape given = has_input ? spec.inputs[0].shape() : PartialShape();
  if (type.Type() == DT_RESOURCE) given = PartialShape::Scalar();
  const bool needs_check = JoinShapes(given, declared) != declared;
  spec.schema = registry.Find(needs_check ? "EnsureShape" : "Identity");
  spec.attrs = {{"T", type}};
  if (needs_check) spec.attrs.Set("shape", declared);
}

// As AddInferredCopy, but a region's shapes are left open.
absl::StatusOr<Node*> AddCopy(Graph& graph, const Node& node, NodeSpec spec) {
  if (!spec.region) return GraphEditor::AddUnnamed(graph, std::move(spec));
  Node* copy = GraphEditor::Append(graph, std::move(spec));
  for (int i = 0; i < node.num_outputs(); ++i) {
    GraphEditor::ports(*copy).push_back({.type = node.output_type(i)});
  }
  return copy;
}

}  // namespace

const OpSchema* FeedSchema() {
  static const auto* const schema =
      new OpSchema{.name = "_Feed", .traits = {.stateful = true, .reads_state = true}};
  return schema;
}

const OpSchema* ResultsSchema() {
  static const auto* const schema =
      new OpSchema{.name = "_Results", .traits = {.stateful = true, .reads_state = true}};
  return schema;
}

Subgraph NewSubgraph(const Graph& like) {
  return {.graph = std::make_unique<Graph>(like.registry(), GraphEditor::evaluator(like))};
}

Node* AppendConstant(Graph& graph, const NodeSpec& like, const Tensor& value) {
  Node* node = GraphEditor::Append(graph, {.name = like.name,
                                           .schema = graph.registry().Find("Const"),
                                           .attrs = {{"dtype", value.dtype()}, {"value", value}},
                                           .source = like.source});
  GraphEditor::ports(*node).push_back({.type = value.dtype(), .shape = value.shape()});
  return node;
}

absl::StatusOr<Node*> AddInferredCopy(Graph& graph, const Node& node, NodeSpec spec) {
  RUNNEL_ASSIGN_OR_RETURN(Node * copy, AddCopy(graph, node, std::move(spec)));
  if (SpecOf(*copy).region) InferRegionShapes(*copy, GraphEditor::evaluator(graph));
  return copy;
}

Copier::Copier(const Graph& source, Unfed unfed)
    : source_(source), unfed_(unfed), subgraph_(NewSubgraph(source)), copies_(source.num_nodes()) {}

absl::Status Copier::AddFeeds(absl::Span<const Feed> feeds) {
  for (const Feed& feed : feeds) {
    Node* node =
        GraphEditor::Append(graph(), {.name = feed.tensor.node->name(), .schema = FeedSchema()});
    GraphEditor::ports(*node).push_back(
        {.type = feed.type, .shape = feed.shape, .contents = feed.contents});
    subgraph_.feeds.push_back(node);
    if (!fed_.emplace(feed.tensor, node).second) {
      return InvalidArgument("tensor \"", feed.tensor.name(), "\" is fed twice");
    }
  }
  for (const Feed& feed : feeds) {
    if (!feed.value) continue;
    fed_[feed.tensor] = AppendConstant(graph(), SpecOf(*feed.tensor.node), *feed.value);
  }
  return absl::OkStatus();
}

Endpoint Copier::Translate(const Endpoint& output) const {
  const auto feed = fed_.find(output);
  return feed != fed_.end() ? Endpoint{feed->second, 0}
                            : Endpoint{copies_[output.node->id()], output.index};
}

void Copier::Translate(NodeSpec& spec) const {
  for (Endpoint& input : spec.inputs) input = Translate(input);
  for (Node*& input : spec.control_inputs) input = copies_[input->id()];
  std::erase(spec.control_inputs, nullptr);  // Those that were fed.
}

absl::StatusOr<NodeSpec> Copier::SpecFor(const Node& node) const {
  RUNNEL_RETURN_IF_ERROR(AtNode(node.status(), SpecOf(node)));
  NodeSpec spec = SpecOf(node);
  Translate(spec);
  if (unfed_ == Unfed::kTakesDefault && node.type_string() == "PlaceholderWithDefault") {
    PassOnDefault(graph().registry(), spec);
  }
  return spec;
}

absl::Status Copier::Copy(const Node& node) {
  RUNNEL_RETURN_IF_ERROR(Add(node));
  Node& copy = *CopyOf(node);
  if (SpecOf(copy).region) InferRegionShapes(copy, GraphEditor::evaluator(graph()));
  return absl::OkStatus();
}

absl::Status Copier::Add(const Node& node) {
  RUNNEL_ASSIGN_OR_RETURN(NodeSpec spec, SpecFor(node));
  RUNNEL_ASSIGN_OR_RETURN(copies_[node.id()], AddCopy(graph(), node, std::move(spec)));
  return absl::OkStatus();
}

absl::StatusOr<Subgraph> Copier::Finish(absl::Span<const Endpoint> fetches,
                                        absl::Span<Node* const> targets) {
  NodeSpec spec{.name = "results",
                .schema = ResultsSchema(),
                .inputs = {fetches.begin(), fetches.end()},
                .control_inputs = {targets.begin(), targets.end()}};
  Translate(spec);
  for (const Endpoint& fetch : spec.inputs) {
    if (fetch.index < 0 || fetch.index >= fetch.node->num_outputs()) return NoSuchOutput(fetch);
  }
  subgraph_.results = GraphEditor::Append(graph(), std::move(spec));
  return std::move(subgraph_);
}

}  // namespace runnel::internal
