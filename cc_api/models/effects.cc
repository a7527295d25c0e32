#include "runnel/cc_api/models/effects.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/graph/tensor_name.h"

namespace runnel::internal {
namespace {

constexpr absl::string_view kFileOps[] = {
    "Save",    "SaveSlices",   "SaveV2",    "MergeV2Checkpoints",
    "Restore", "RestoreSlice", "RestoreV2", "WriteFile"};

// These write only what lasts for one run, or fill a table, as a frozen graph does on each run.
constexpr absl::string_view kHarmlessPrefixes[] = {"TensorArray", "Stack", "InitializeTable",
                                                   "LookupTableImport"};

Effect EffectOfOp(const OpRegistry& registry, const std::string& op) {
  if (std::ranges::count(kFileOps, op) > 0) return Effect::kSavesOrRestores;
  const OpSchema* schema = registry.Find(op);
  const auto is_state = [](const ArgSchema& arg) { return arg.is_ref || arg.type == DT_RESOURCE; };
  const auto begins = [&](absl::string_view prefix) { return absl::StartsWith(op, prefix); };
  return schema && schema->traits.has_effect() && std::ranges::any_of(schema->inputs, is_state) &&
                 std::ranges::none_of(kHarmlessPrefixes, begins)
             ? Effect::kWritesState
             : Effect::kNone;
}

// Of the nodes themselves and their functions, but not of their inputs.
Effect OwnEffect(const Graph& graph, absl::Span<const Node* const> nodes) {
  Effect effect = Effect::kNone;
  for (const auto& [op, users] : CountOps(graph, nodes)) {
    effect = std::max(effect, EffectOfOp(graph.registry(), op));
  }
  return effect;
}

}  // namespace

bool MarksBranch(const Node& node) {
  return node.type_string() == "Identity" && node.num_inputs() == 1 &&
         node.input(0).node->type_string() == "Switch";
}

Effects::Effects(const Graph& graph) : graph_(graph), by_node_(graph.num_nodes()) {
  if (OwnEffect(graph, graph.nodes()) == Effect::kNone) return;
  std::vector<std::vector<int>> readers(graph.num_nodes());
  std::vector<int> pending;
  for (const Node* node : graph.nodes()) {
    for (const Endpoint& input : node->inputs()) readers[input.node->id()].push_back(node->id());
    for (const Node* input : node->control_inputs()) readers[input->id()].push_back(node->id());
    by_node_[node->id()] = OwnEffect(graph, {node});
    pending.push_back(node->id());
  }
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    for (const int reader : readers[id]) {
      if (by_node_[reader] >= by_node_[id]) continue;
      by_node_[reader] = by_node_[id];
      pending.push_back(reader);
    }
  }
}

Effect Effects::Of(const std::string& name) const {
  const Node* node = graph_.FindNode(ParseTensorName(name).node);
  return node ? by_node_[node->id()] : Effect::kNone;
}

std::vector<std::string> Effects::HarmlessSinks() const {
  std::vector<std::string> sinks = FindSinks(graph_);
  HashSet<absl::string_view> marks;
  for (const Node* node : graph_.nodes()) {
    for (const Node* awaited : node->control_inputs()) {
      if (MarksBranch(*awaited)) marks.insert(awaited->name());
    }
  }
  std::erase_if(sinks, [&](const std::string& name) {
    return Of(name) != Effect::kNone || marks.contains(name);
  });
  return sinks;
}

}  // namespace runnel::internal
