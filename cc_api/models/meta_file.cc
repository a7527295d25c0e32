#include "runnel/cc_api/models/meta_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runnel/cc_api/models/effects.h"
#include "runnel/cc_api/models/resource_needs.h"
#include "runnel/graph/functions/called_functions.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/subgraph.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/proto/saver.pb.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;
using Assignment = RestorePlan::Assignment;

const CollectionDef& CollectionOf(const MetaGraphDef& meta_graph, const char* key) {
  const auto found = meta_graph.collection_def().find(key);
  return found == meta_graph.collection_def().end() ? CollectionDef::default_instance()
                                                    : found->second;
}

// Those that cannot be parsed are left out.
template <typename Message>
std::vector<Message> MessagesIn(const MetaGraphDef& meta_graph, const char* key) {
  std::vector<Message> messages;
  for (const std::string& bytes : CollectionOf(meta_graph, key).bytes_list().value()) {
    if (!ParseMessage(bytes, MessageFormat::kBinary, key, messages.emplace_back()).ok()) {
      messages.pop_back();
    }
  }
  return messages;
}

// A part of a partitioned variable is saved as a slice of the whole.
Assignment DefaultAssignment(const PartitionedVariableDef& variable) {
  const std::string node(ParseTensorName(variable.variable_name()).node);
  const PartitionedVariableDef::Part& part = variable.save_slice_info_def();
  if (part.full_name().empty() || part.var_offset_size() != part.var_shape_size()) {
    return {node, node};
  }
  std::string slice = absl::StrJoin(part.full_shape(), " ");
  for (int d = 0; d < part.var_shape_size(); ++d) {
    slice += Text(d == 0 ? " " : ":", part.var_offset(d), ",", part.var_shape(d));
  }
  return {node, part.full_name(), slice};
}

bool HasNode(const GraphDef& graph, absl::string_view name) {
  return std::ranges::any_of(graph.node(), [wanted = ParseTensorName(name).node](const auto& node) {
    return node.name() == wanted;
  });
}

// Empty if there is none.
fs::path FindUnder(const fs::path& folder, const std::string& stored) {
  constexpr size_t kMaxParts = 16;
  const std::vector<std::string> parts =
      absl::StrSplit(stored, absl::ByAnyChar("/\\"), absl::SkipEmpty());
  fs::path found, tail;
  for (size_t i = 0; i < std::min(parts.size(), kMaxParts); ++i) {
    const std::string& part = parts[parts.size() - 1 - i];
    if (part == ".." || part == ".") break;
    tail = i == 0 ? fs::path(part) : part / tail;
    for (const fs::path& path : {folder / tail, folder / kAssetsFolder / tail}) {
      std::error_code error;
      if (fs::is_regular_file(path, error)) found = path;
    }
  }
  return found;
}

// TensorFlow puts the nodes that it differentiates with in the scope "gradients", or "gradients_1".
bool IsGradient(const Node& node) {
  return node.name().starts_with("gradient") || absl::StrContains(node.name(), "/gradients");
}

bool IsForTraining(const Node& node) {
  return IsGradient(node) || absl::StrContains(node.type_string(), "Summary");
}

// An op that Runnel lacks and that takes a variable is most likely an optimiser's.
bool UpdatesVariable(const Node& node) {
  return (HasEffect(node) || HasUnknownOp(node)) && node.num_inputs() > 0 &&
         NamesVariable(*node.input(0).node) && !RunsFunctions(node);
}

bool ReadsOnlyShape(const Node& node) {
  const std::string& op = node.type_string();
  return op == "Shape" || op == "ShapeN" || op == "Size" || op == "Rank";
}

// The loose ends of branches and loops may have no value.
bool MayBeResult(const Node& node) {
  return node.num_outputs() > 0 && !IsPlaceholder(node) && !MayGiveResource(node) &&
         !ReadsOnlyShape(node) && RoleOf(node) != Role::kExit && RoleOf(node) != Role::kSwitch &&
         !MarksBranch(node);
}

bool AppliesWeights(const Node& node) {
  const std::string& op = node.type_string();
  return absl::StrContains(op, "MatMul") || absl::StrContains(op, "Conv") || op == "Einsum";
}

// A loss begins with nodes that do not yet read the labels.
bool MayBeInLoss(const Node& node) {
  const std::string scope =
      absl::AsciiStrToLower(node.name().substr(0, node.name().rfind('/') + 1));
  return node.type_string() == "Log" || absl::StrContains(scope, "loss") ||
         absl::StrContains(scope, "entropy");
}

// By id, the placeholders and parts of a loss that gradients depend on, and from which no path
// leads to a layer. `nodes` are in order.
std::vector<bool> FindLabels(const Graph& graph, const std::vector<Node*>& nodes) {
  std::vector<bool> labels(graph.num_nodes()), is_weighed = labels, trains = labels;
  for (auto it = nodes.rbegin(); it != nodes.rend(); ++it) {
    const Node& node = **it;
    const int id = node.id();
    labels[id] = (IsPlaceholder(node) || MayBeInLoss(node)) && trains[id] && !is_weighed[id];
    for (const Endpoint& input : node.inputs()) {
      if (trains[id] || IsGradient(node)) trains[input.node->id()] = true;
      if (!IsGradient(node) && (is_weighed[id] || AppliesWeights(node))) {
        is_weighed[input.node->id()] = true;
      }
    }
  }
  return labels;
}

// The last nodes that depend on feeds and are not for training. With `labels`, those that have
// passed a layer and come before the loss.
std::vector<std::string> LastNodes(const Graph& graph, const std::vector<Node*>& nodes,
                                   const Effects& effects, const std::vector<bool>* labels) {
  std::vector<bool> is_training(graph.num_nodes()), is_fed = is_training, is_read = is_training;
  std::vector<bool> is_weighed = is_training;
  for (const Node* node : nodes) {
    const int id = node->id();
    bool trains = (labels && (*labels)[id]) || IsForTraining(*node) || UpdatesVariable(*node) ||
                  effects.Of(node->name()) == Effect::kSavesOrRestores;
    for (const Endpoint& input : node->inputs()) {
      if (is_training[input.node->id()]) trains = true;
      if (is_fed[input.node->id()]) is_fed[id] = true;
      if (is_weighed[input.node->id()]) is_weighed[id] = true;
    }
    is_training[id] = trains;
    if (IsPlaceholder(*node) || HasUnknownOp(*node)) is_fed[id] = true;
    if (AppliesWeights(*node)) is_weighed[id] = true;
    if ((labels && trains) || IsForTraining(*node) || ReadsOnlyShape(*node)) continue;
    for (const Endpoint& input : node->inputs()) is_read[input.node->id()] = true;
  }
  std::vector<std::string> outputs;
  for (const Node* node : graph.nodes()) {
    const int id = node->id();
    if (is_fed[id] && !is_training[id] && !is_read[id] && MayBeResult(*node) &&
        (!labels || is_weighed[id])) {
      outputs.push_back(node->name());
    }
  }
  return outputs;
}

}  // namespace

RestorePlan PlanForMetaFile(MetaGraphDef& meta_graph) {
  const GraphDef& graph = meta_graph.graph_def();
  const bool has_saver = HasNode(graph, meta_graph.saver_def().restore_op_name());
  if (!has_saver) meta_graph.clear_saver_def();
  RestorePlan plan(meta_graph);
  if (!plan.assignments) return plan;

  HashSet<absl::string_view> covered(plan.opaque.begin(), plan.opaque.end());
  for (const Assignment& assignment : *plan.assignments) covered.insert(assignment.resource);
  HashMap<std::string, RestorePlan::Guess> guesses;
  for (const NodeDef& node : graph.node()) {
    const std::string& name = node.name();
    if (covered.contains(name)) continue;
    if (IsVariableOp(node.op())) guesses[name] = {{{name, name}}, !has_saver};
    if (IsRestorableTableOp(node.op())) {
      guesses[name] = {{{name, name + "-keys", "", name + "-values"}}};
    }
  }
  if (guesses.empty()) return plan;
  for (const auto& variable : MessagesIn<PartitionedVariableDef>(meta_graph, "variables")) {
    Assignment assignment = DefaultAssignment(variable);
    const auto guess = guesses.find(assignment.resource);
    if (guess != guesses.end()) guess->second.candidates = {std::move(assignment)};
  }
  for (const auto& variable : MessagesIn<PartitionedVariableDef>(meta_graph, "local_variables")) {
    guesses.erase(DefaultAssignment(variable).resource);
  }
  // Each is read at the cost of a pass over the graph.
  constexpr size_t kMaxSavers = 4;
  const std::vector<SaverDef> savers = MessagesIn<SaverDef>(meta_graph, "savers");
  for (size_t i = 0; !has_saver && i < std::min(savers.size(), kMaxSavers); ++i) {
    for (Assignment& assignment : AssignmentsOf(graph, savers[i])) {
      const auto guess = guesses.find(assignment.resource);
      if (guess != guesses.end()) guess->second.candidates.push_back(std::move(assignment));
    }
  }
  for (const NodeDef& node : graph.node()) {
    if (auto guess = guesses.extract(node.name()))
      plan.guesses.push_back(std::move(guess.mapped()));
  }
  return plan;
}

void FindMovedAssets(const fs::path& folder, MetaGraphDef& meta_graph) {
  HashSet<absl::string_view> assets;
  for (const std::string& name : CollectionOf(meta_graph, "asset_filepaths").node_list().value()) {
    assets.insert(ParseTensorName(name).node);
  }
  HashMap<std::string, std::vector<std::string*>> stored_by_found;
  for (NodeDef& node : *meta_graph.mutable_graph_def()->mutable_node()) {
    if (!assets.contains(node.name()) || !node.attr().contains("value")) continue;
    AttrValue& value = node.mutable_attr()->at("value");
    if (value.tensor().string_val_size() != 1) continue;
    std::string* stored = value.mutable_tensor()->mutable_string_val(0);
    const fs::path found = FindUnder(folder, *stored);
    if (!found.empty()) stored_by_found[found].push_back(stored);
  }
  for (const auto& [found, paths] : stored_by_found) {
    // One file cannot be both "en/words.txt" and "de/words.txt".
    const std::string first = *paths[0];
    if (std::ranges::any_of(paths, [&](const std::string* path) { return *path != first; }))
      continue;
    for (std::string* path : paths) *path = found;
  }
}

std::vector<std::string> InferenceOutputs(const Graph& graph) {
  const Effects effects(graph);
  const std::vector<Node*> nodes =
      NeededNodes(graph, {}, {}, graph.nodes()).value_or(std::vector<Node*>());
  const std::vector<bool> labels = FindLabels(graph, nodes);
  std::vector<std::string> outputs;
  if (std::ranges::count(labels, true) > 0) outputs = LastNodes(graph, nodes, effects, &labels);
  if (outputs.empty()) outputs = LastNodes(graph, nodes, effects, nullptr);
  return outputs.empty() ? effects.HarmlessSinks() : outputs;
}

}  // namespace runnel::internal
