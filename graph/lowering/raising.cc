#include "runnel/graph/lowering/raising.h"

#include <algorithm>
#include <map>
#include <memory>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/functions/function_export.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/graph/tensor_name.h"

namespace runnel::internal {
namespace {

using Kind = Region::Kind;

bool MayBeDead(const Node* node) {
  const Region* region = SpecOf(*node).region.get();
  return region && (region->kind == Kind::kWhen || region->kind == Kind::kMerge);
}

// Builds the standard graph for one subgraph. The first error sticks, and nodes are added all the
// same, so that the callers need not check each.
class Raiser {
 public:
  [[gnu::noinline]] Raiser(const Subgraph& subgraph, FunctionLibrary& library, absl::Status& status)
      : subgraph_(subgraph),
        library_(library),
        status_(status),
        graph_(subgraph.graph->registry()),
        outputs_(subgraph.graph->num_nodes()),
        nodes_(subgraph.graph->num_nodes()) {}

  // Keeps a name for a later call of AddExactly.
  void Reserve(absl::string_view name) { taken_.emplace(name); }

  Node* AddExactly(NodeSpec spec, absl::string_view op) {
    spec.schema = graph_.registry().Find(op);
    status_.Update(AtNode(CompleteAndCheck(spec), spec));
    Node* node = GraphEditor::Append(graph_, std::move(spec));
    GraphEditor::storage(graph_).named.emplace(node);
    GraphEditor::MakePorts(*node);
    return node;
  }

  Node* Add(NodeSpec spec, absl::string_view op) {
    const std::string stem = spec.name;
    while (!taken_.insert(spec.name).second) spec.name = Text(stem, "_", ++suffixes_[stem]);
    return AddExactly(std::move(spec), op);
  }

  static NodeSpec PlaceholderFor(const Node& feed) {
    return {.name = feed.name(),
            .attrs = {{"dtype", feed.output_type(0)}, {"shape", feed.output_shape(0)}}};
  }

  void Record(const Node& node, Node* raised) {
    nodes_[node.id()] = raised;
    for (int i = 0; i < raised->num_outputs(); ++i) outputs_[node.id()].push_back({raised, i});
  }

  // Adds all but the feeds and the results node.
  void AddNodes() {
    for (const Node* node : subgraph_.graph->nodes()) {
      if (&node->schema() == FeedSchema() || node == subgraph_.results) continue;
      const Region* region = SpecOf(*node).region.get();
      functions_.clear();
      for (size_t i = 0; region && i < region->bodies.size(); ++i) {
        const auto raiser = std::make_unique<Raiser>(*region->bodies[i], library_, status_);
        raiser->AddArguments();
        raiser->AddNodes();
        raiser->Export(*region, i, functions_);
      }
      region ? AddRegion(*node) : AddPlain(*node);
    }
  }

  // The results node's edges.
  NodeSpec Ends() const { return Translated(*subgraph_.results); }

  Graph& graph() { return graph_; }

 private:
  NodeSpec Translated(const Node& node) const {
    NodeSpec spec{.name = node.name()};
    for (const Endpoint& input : node.inputs()) {
      spec.inputs.push_back(outputs_[input.node->id()].at(input.index));
    }
    for (const Node* input : node.control_inputs()) {
      spec.control_inputs.push_back(nodes_[input->id()]);
    }
    return spec;
  }

  [[gnu::noinline]] void AddPlain(const Node& node) {
    NodeSpec spec = Translated(node);
    // Other attrs, such as "_class", may name nodes that are gone.
    for (const AttrSchema& attr : node.schema().attrs) {
      spec.attrs.Set(attr.name, node.attrs()[attr.name]);
    }
    std::string op = node.type_string();
    if (op == "NoOp" && std::ranges::any_of(node.control_inputs(), MayBeDead)) {
      op = "ControlTrigger";
    } else if (op == "RefIdentity") {
      op = "Identity";
      spec.attrs = {};
    } else if (&node.schema() != graph_.registry().Find(op) && graph_.registry().Find(op + "V2")) {
      op += "V2";  // The table ops' second version is the first, on handles.
    }
    Record(node, Add(std::move(spec), op));
  }

  [[gnu::noinline]] void AddArguments() {
    for (const Node* feed : subgraph_.feeds)
      Record(*feed, Add(PlaceholderFor(*feed), "Placeholder"));
  }

  // Adds the graph, which is a body of `region`, to the library, and its name to `names`.
  [[gnu::noinline]] void Export(const Region& region, size_t body,
                                std::vector<std::string>& names) {
    std::vector<Node*> arguments;
    for (const Node* feed : subgraph_.feeds) arguments.push_back(nodes_[feed->id()]);
    NodeSpec ends = Ends();
    const bool is_loop = region.kind == Kind::kLoop;
    // A loop's body must hand back the inputs that do not change.
    if (is_loop && body == 1) {
      Endpoints all;
      for (Node* argument : arguments) all.push_back({argument, 0});
      for (size_t i = 0; i < region.carried.size(); ++i) all[region.carried[i]] = ends.inputs[i];
      ends.inputs = std::move(all);
    }
    for (Endpoint& result : ends.inputs) {
      result = {Add({.name = "result", .inputs = {result}}, "Identity"), 0};
    }
    if (!ends.control_inputs.empty()) {
      ends.control_inputs = {
          Add({.name = "effects", .control_inputs = ends.control_inputs}, "ControlTrigger")};
    }
    const char* kind = !is_loop ? "branch" : body == 0 ? "loop_condition" : "loop_body";
    names.push_back(library_.UnusedName(kind));
    library_.Add(ExportFunction(graph_, names.back(), arguments, ends.inputs, ends.control_inputs));
  }

  void AddMerge(const Node& node, NodeSpec spec) {
    Node* merge = Add(std::move(spec), "Merge");
    Record(node, merge);
    if (!is_liveness_read_.contains(&node)) return;
    const NodeSpec is_live{.name = node.name() + "/is_live", .inputs = {{merge, 1}, {merge, 1}}};
    outputs_[node.id()].push_back({Add(is_live, "Equal"), 0});
  }

  // A call that waits for a Switch on each selector.
  void AddWhen(const Node& node, NodeSpec spec) {
    const Region& region = *SpecOf(node).region;
    for (int i = 0; i < region.num_selectors(); ++i) {
      Node* gate = Add(
          {.name = node.name() + "/switch", .inputs = {spec.inputs[i], spec.inputs[i]}}, "Switch");
      spec.control_inputs.push_back(
          Add({.name = node.name() + "/taken", .inputs = {{gate, region.wanted[i] ? 1 : 0}}},
              "Identity"));
    }
    spec.inputs.erase(spec.inputs.begin(), spec.inputs.begin() + region.num_selectors());
    spec.attrs = {{"Tin", TypesOf(spec.inputs)},
                  {"Tout", OutputTypes(node)},
                  {"f", FunctionAttr(functions_[0])}};
    Record(node, Add(std::move(spec), "StatefulPartitionedCall"));
  }

  void AddLoop(const Node& node, NodeSpec spec) {
    const Region& region = *SpecOf(node).region;
    spec.attrs = {{"T", TypesOf(spec.inputs)},
                  {"cond", FunctionAttr(functions_[0])},
                  {"body", FunctionAttr(functions_[1])}};
    Node* loop = nodes_[node.id()] = Add(std::move(spec), "While");
    for (const int index : region.carried) outputs_[node.id()].push_back({loop, index});
  }

  [[gnu::noinline]] void AddRegion(const Node& node) {
    const Region& region = *SpecOf(node).region;
    NodeSpec spec = Translated(node);
    if (region.kind == Kind::kMerge) return AddMerge(node, std::move(spec));
    if (region.kind == Kind::kWhen) return AddWhen(node, std::move(spec));
    if (region.kind == Kind::kLoop) return AddLoop(node, std::move(spec));
    spec.attrs = {{"Tin", TypesOf(absl::MakeConstSpan(spec.inputs).subspan(1))},
                  {"Tout", OutputTypes(node)}};
    if (region.kind == Kind::kIf) {
      spec.attrs.Set("then_branch", FunctionAttr(functions_[0]));
      spec.attrs.Set("else_branch", FunctionAttr(functions_[1]));
    } else {
      spec.attrs.Set("branches", FunctionListAttr(functions_));
    }
    Record(node, Add(std::move(spec), region.kind == Kind::kIf ? "If" : "Case"));
  }

  HashSet<const Node*> FindLivenessReads() const {
    HashSet<const Node*> merges;
    for (const Node* node : subgraph_.graph->nodes()) {
      for (const Endpoint& input : node->inputs()) {
        if (input.index == 2 && MayBeDead(input.node)) merges.insert(input.node);
      }
    }
    return merges;
  }

  const Subgraph& subgraph_;
  FunctionLibrary& library_;
  absl::Status& status_;
  Graph graph_;
  std::vector<Endpoints> outputs_;  // By the subgraph's node ids.
  std::vector<Node*> nodes_;
  const HashSet<const Node*> is_liveness_read_ = FindLivenessReads();
  HashSet<std::string> taken_;
  HashMap<std::string, int> suffixes_;
  std::vector<std::string> functions_;  // For the bodies of the node at hand.
};

}  // namespace

absl::StatusOr<GraphDef> Raise(const Subgraph& subgraph, absl::Span<const std::string> feed_names,
                               absl::Span<const std::string> result_names) {
  FunctionLibrary library;
  absl::Status status;
  Raiser raiser(subgraph, library, status);
  for (const auto& names : {feed_names, result_names}) {
    for (const std::string& name : names) raiser.Reserve(ParseTensorName(name).node);
  }
  for (size_t i = 0; i < feed_names.size(); ++i) {
    const TensorName name = ParseTensorName(feed_names[i]);
    if (name.index != 0) {
      return InvalidArgument("input \"", feed_names[i],
                             "\" cannot become a Placeholder: it is not ",
                             "its node's first output");
    }
    NodeSpec spec = Raiser::PlaceholderFor(*subgraph.feeds[i]);
    spec.name = std::string(name.node);
    raiser.Record(*subgraph.feeds[i], raiser.AddExactly(std::move(spec), "Placeholder"));
  }
  raiser.AddNodes();
  const NodeSpec ends = raiser.Ends();

  // The results of one node stay one node's. An output that is not wanted repeats one that is.
  std::map<std::string, Endpoints> by_node;
  for (size_t i = 0; i < result_names.size(); ++i) {
    const TensorName name = ParseTensorName(result_names[i]);
    Endpoints& values = by_node[std::string(name.node)];
    values.resize(std::max<size_t>(values.size(), name.index + 1), ends.inputs[i]);
    values[name.index] = ends.inputs[i];
  }
  for (const auto& [name, values] : by_node) {
    if (!raiser.graph().FindNode(name)) {
      raiser.AddExactly({.name = name, .inputs = values, .control_inputs = ends.control_inputs},
                        values.size() == 1 ? "Identity" : "IdentityN");
    } else if (values.size() > 1) {
      return InvalidArgument("node \"", name, "\" cannot be both an input and give other outputs");
    }
  }
  RUNNEL_RETURN_IF_ERROR(status);
  GraphDef graph_def;
  raiser.graph().ToGraphDef(&graph_def);
  if (library.proto().function_size() > 0) *graph_def.mutable_library() = library.proto();
  return graph_def;
}

}  // namespace runnel::internal
