#include "runnel/executor/freeze.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/unfold_dilations.h"
#include "runnel/executor/planning/baked_variables.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/raising.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/variable_node.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/tables/vocabulary.h"

namespace runnel::internal {
namespace {

bool NamesTable(const Node& node) {
  return node.schema().FindAttr("key_dtype") && node.schema().FindAttr("shared_name") &&
         node.output_type(0) == DT_RESOURCE;
}

absl::Status CheckIsFrozen(const Node& node, SessionState& session) {
  if (node.type_string().starts_with("LookupTable") && node.schema().traits.has_effect()) {
    return InvalidArgument("cannot be frozen: it changes a table");
  }
  if (node.type_string() == "MutableDenseHashTable") {
    return InvalidArgument("cannot be frozen: the op's second version needs a deleted_key");
  }
  if (!NamesVariable(node)) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Tensor handle, HandleOf(node, session));
  RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, ObjectAs<Variable>(handle));
  RUNNEL_RETURN_IF_ERROR(WithContext(
      variable->Snapshot(BaseType(node.attrs()["dtype"].Type())).status(), "cannot be frozen"));
  return InvalidArgument(variable->Describe(),
                         " cannot be frozen: computing the outputs may write it");
}

// Has a table's readers wait for a node that fills it with its present entries.
absl::Status FillTable(Subgraph& subgraph, SketchEditor& editor, Node& table,
                       SessionState& session) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor handle, HandleOf(table, session));
  const Attribute& keys = table.attrs()["key_dtype"];
  const Attribute& values = table.attrs()["value_dtype"];
  Node* twin = editor.Add(SpecOf(table), OutputTypes(table));
  const Node* reader = editor.Add(SpecOf(table), "LookupTableExportV2", {{twin, 0}},
                                  {{"Tkeys", keys}, {"Tvalues", values}});
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> entries, EvaluateNode(*reader, {handle}));
  Endpoints inputs = {{twin, 0}};
  for (const Tensor& part : entries) {
    inputs.push_back({AppendConstant(*subgraph.graph, SpecOf(table), part), 0});
  }
  Node* filler =
      editor.Add(SpecOf(table), "LookupTableImportV2", inputs, {{"Tin", keys}, {"Tout", values}});
  editor.Redirect({&table, 0}, editor.AddIdentity(SpecOf(table), {twin, 0}, {filler}));
  return absl::OkStatus();
}

// The path that this input of a node has, if that is a constant and one of the model's assets.
const std::string* AssetPath(const Node& reader, int input) {
  const Node& source = *SkipIdentities(reader.input(input)).node;
  if (!source.IsConstant()) return nullptr;
  const Tensor& value = source.attrs()["value"].TensorValue();
  if (value.dtype() != DT_STRING || value.dims() != 0) return nullptr;
  const std::string& path = *static_cast<const std::string*>(value.data());
  return IsOwnAsset(path, reader.attrs()[kAssetsFolderAttr].String()) ? &path : nullptr;
}

// Puts an asset's bytes in place of the node that reads it.
absl::Status EmbedAsset(Subgraph& subgraph, SketchEditor& editor, Node& reader,
                        SessionState& session) {
  const std::string* path = AssetPath(reader, 0);
  if (!path) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(std::string bytes, FileAccess(&session.files).Read(*path));
  editor.MakeIdentity(
      reader, {AppendConstant(*subgraph.graph, SpecOf(reader), Tensor(std::move(bytes))), 0});
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status FreezeState(Subgraph& subgraph, SketchEditor& editor, Node& node,
                                           SessionState& session) {
  absl::Status status = CheckIsFrozen(node, session);
  if (status.ok() && NamesTable(node)) status = FillTable(subgraph, editor, node, session);
  if (status.ok() && node.type_string() == "ReadFile") {
    status = EmbedAsset(subgraph, editor, node, session);
  }
  // FillTable has given the table all that this would.
  if (node.type_string().starts_with("InitializeTableFromTextFile") && AssetPath(node, 1)) {
    editor.MakeNoOp(node);
  }
  return AtNode(status, SpecOf(node));
}

void SimplifyForFile(Subgraph& subgraph) {
  Simplify(subgraph);
  UnfoldDepthwiseDilations(subgraph);
}

// Copies of a region's bodies with their constants folded. One with a fault stays as it is.
[[gnu::noinline]] std::vector<Subgraph> SimplifiedBodies(const Graph& graph, const Node& node) {
  std::vector<Subgraph> bodies;
  for (const auto& body : SpecOf(node).region->bodies) {
    absl::StatusOr<Subgraph> specialised =
        Specialize(*body, DescribeFeeds(node, GraphEditor::evaluator(graph)));
    if (specialised.ok()) SimplifyForFile(*specialised);
    bodies.push_back(specialised.ok() ? *std::move(specialised) : CopySketch(*body));
  }
  return bodies;
}

// Folds constants at every depth, and fills the tables.
absl::Status Fold(Subgraph& subgraph, SessionState& session) {
  SketchEditor editor(subgraph);
  for (Node* node : std::vector(subgraph.graph->nodes())) {
    RUNNEL_RETURN_IF_ERROR(FreezeState(subgraph, editor, *node, session));
    if (!SpecOf(*node).region) continue;
    std::vector<Subgraph> bodies = SimplifiedBodies(*subgraph.graph, *node);
    for (Subgraph& body : bodies) RUNNEL_RETURN_IF_ERROR(Fold(body, session));
    ReplaceBodies(*node, std::move(bodies));
  }
  return editor.Tidy();
}

absl::StatusOr<Subgraph> WithoutState(const Subgraph& needed, absl::Span<const Feed> feeds,
                                      SessionState& session) {
  const Subgraph constant =
      BakeVariables(needed, session, [](const Variable& variable, const MatrixForm*) {
        return BakedValue{variable.Snapshot().value_or(Tensor())};
      });
  RUNNEL_ASSIGN_OR_RETURN(Subgraph frozen, Specialize(constant, feeds));
  SimplifyForFile(frozen);
  RUNNEL_RETURN_IF_ERROR(Fold(frozen, session));
  PruneRegions(frozen);
  return frozen;
}

// Whether the feed has a default that a frozen graph can compute from its feeds alone.
bool HasPlainDefault(const Graph& graph, const Endpoint& fed, const Endpoints& feeds) {
  const Node& node = *fed.node;
  if (node.type_string() != "PlaceholderWithDefault" || node.num_inputs() != 1) return false;
  const absl::StatusOr<std::vector<Node*>> needed = NeededNodes(graph, feeds, {node.input(0)}, {});
  const auto is_plain = [](const Node* each) { return !IsPlaceholder(*each) && !HasEffect(*each); };
  return needed.ok() && std::ranges::all_of(*needed, is_plain) &&
         CheckOpsAreKnown(graph, *needed).ok();
}

// `defaults` has the name of the result that gives each such Placeholder's default.
void RestoreDefaults(const HashMap<std::string, std::string>& defaults, GraphDef& frozen) {
  HashSet<absl::string_view> results;
  for (const auto& [feed, result] : defaults) results.insert(result);
  for (NodeDef& node : *frozen.mutable_node()) {
    // Like every result it waits for the targets, which may need the feed.
    if (results.contains(node.name()))
      node.mutable_input()->DeleteSubrange(1, node.input_size() - 1);
    const auto found = defaults.find(node.name());
    if (found == defaults.end()) continue;
    node.set_op("PlaceholderWithDefault");
    node.add_input(found->second);
  }
}

}  // namespace

absl::StatusOr<GraphDef> Freeze(const Graph& graph, const CallableOptions& names,
                                SessionState& session) {
  std::vector<Feed> feeds;
  for (const std::string& name : names.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(const Endpoint fed, FindTensor(graph, name));
    feeds.push_back({fed, fed.type(), ShapeToFeed(fed)});
  }
  Endpoints fetches;
  for (const std::string& name : names.fetches) {
    RUNNEL_ASSIGN_OR_RETURN(fetches.emplace_back(), FindTensor(graph, name));
  }
  std::vector<std::string> result_names = names.fetches;
  HashMap<std::string, std::string> defaults;
  Endpoints fed;
  for (const Feed& feed : feeds) fed.push_back(feed.tensor);
  for (const Endpoint& feed : fed) {
    if (!HasPlainDefault(graph, feed, fed)) continue;
    std::string name = feed.node->name() + "/default";
    while (graph.FindNode(name)) name += "_1";
    fetches.push_back(feed.node->input(0));
    result_names.push_back(defaults[feed.node->name()] = name);
  }
  std::vector<Node*> targets;
  for (const std::string& name : names.targets) {
    RUNNEL_ASSIGN_OR_RETURN(targets.emplace_back(), FindTarget(graph, name));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Subgraph needed,
                          ExtractSubgraph(graph, feeds, fetches, targets, Unfed::kTakesDefault));
  absl::StatusOr<Subgraph> frozen = WithoutState(needed, feeds, session);
  if (absl::IsInvalidArgument(frozen.status())) {
    // What writes a variable may lie in a branch for training, which constants rule out.
    RUNNEL_ASSIGN_OR_RETURN(Subgraph simplified, Specialize(needed, feeds));
    Simplify(simplified);
    frozen = WithoutState(simplified, feeds, session);
  }
  RUNNEL_RETURN_IF_ERROR(frozen.status());
  RUNNEL_ASSIGN_OR_RETURN(GraphDef graph_def, Raise(*frozen, names.feeds, result_names));
  RestoreDefaults(defaults, graph_def);
  return graph_def;
}

}  // namespace runnel::internal
