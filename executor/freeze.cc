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
#include "runnel/graph/placeholder.h"
#include "runnel/graph/variable_node.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {
namespace {

bool NamesTable(const Node& node) {
  return node.num_inputs() == 0 && node.output_type(0) == DT_RESOURCE &&
         node.attrs().Find("key_dtype");
}

absl::Status CheckIsFrozen(const Node& node, SessionState& session) {
  if (node.type_string().starts_with("LookupTable") && node.schema().traits.has_effect()) {
    return InvalidArgument("cannot be frozen: it changes a table");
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

[[gnu::noinline]] absl::Status FreezeState(Subgraph& subgraph, SketchEditor& editor, Node& node,
                                           SessionState& session) {
  absl::Status status = CheckIsFrozen(node, session);
  if (status.ok() && NamesTable(node)) status = FillTable(subgraph, editor, node, session);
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
  std::vector<Node*> targets;
  for (const std::string& name : names.targets) {
    RUNNEL_ASSIGN_OR_RETURN(targets.emplace_back(), FindTarget(graph, name));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Subgraph needed,
                          ExtractSubgraph(graph, feeds, fetches, targets, Unfed::kTakesDefault));
  const Subgraph constant =
      BakeVariables(needed, session, [](const Variable& variable, const MatrixForm*) {
        return BakedValue{variable.Snapshot().value_or(Tensor())};
      });
  RUNNEL_ASSIGN_OR_RETURN(Subgraph frozen, Specialize(constant, feeds));
  SimplifyForFile(frozen);
  RUNNEL_RETURN_IF_ERROR(Fold(frozen, session));
  PruneRegions(frozen);
  return Raise(frozen, names.feeds, names.fetches);
}

}  // namespace runnel::internal
