#include "runnel/cc_api/models/restore_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/variable_node.h"

namespace runnel::internal {
namespace {

using NodeDefs = google::protobuf::RepeatedPtrField<NodeDef>;

// Savers put one or two Identity nodes on the way. A bound also ends a cycle.
constexpr int kMaxHops = 8;
// Any number of assignments may repeat one long name. Past this, the restore op itself runs.
constexpr size_t kMaxPlanBytes = 64 << 20;

// Of "^node", "node:1", or a function's "node:output:1".
absl::string_view NodeName(absl::string_view input) {
  absl::ConsumePrefix(&input, "^");
  return input.substr(0, input.find(':'));
}

bool IsCall(const NodeDef& node) {
  return (node.op() == "StatefulPartitionedCall" || node.op() == "PartitionedCall") &&
         node.attr().contains("f");
}

const std::string& Callee(const NodeDef& call) { return call.attr().at("f").func().name(); }

// A graph's nodes, or a function's.
struct Body {
  explicit Body(const NodeDefs& defs) {
    nodes.reserve(defs.size());
    for (const NodeDef& node : defs) nodes.emplace(node.name(), &node);
  }

  const NodeDef* Find(absl::string_view input) const {
    const auto found = nodes.find(NodeName(input));
    return found == nodes.end() ? nullptr : found->second;
  }

  HashMap<absl::string_view, const NodeDef*> nodes;
  HashMap<absl::string_view, absl::string_view> arguments;  // The graph's tensors.
};

// Each method returns false, or nothing, where the restore op is not of the simple kind.
class RestoreOpReader {
 public:
  RestoreOpReader(const MetaGraphDef& meta_graph, const Body& graph)
      : meta_graph_(meta_graph),
        graph_(graph),
        prefix_(graph.Find(meta_graph.saver_def().filename_tensor_name())) {}

  std::optional<std::vector<RestorePlan::Assignment>> Read() {
    HashSet<const NodeDef*> seen = {prefix_};
    std::vector<absl::string_view> waiting = {meta_graph_.saver_def().restore_op_name()};
    while (!waiting.empty()) {
      const NodeDef* node = graph_.Find(waiting.back());
      waiting.pop_back();
      if (!node || !prefix_) return std::nullopt;
      if (!seen.insert(node).second) continue;
      if (!(IsCall(*node) ? ReadCall(*node) : ReadNode(*node, graph_))) return std::nullopt;
      waiting.insert(waiting.end(), node->input().begin(), node->input().end());
    }
    return std::move(assignments_);
  }

 private:
  struct Source {
    const NodeDef* node = nullptr;
    const Body* body = nullptr;
    int index = 0;
  };

  // Where an input comes from, past arguments and Identity nodes.
  Source SourceOf(const NodeDef& reader, int input, const Body* body) const {
    if (input >= reader.input_size()) return {};
    absl::string_view name = reader.input(input);
    for (int hop = 0; hop < kMaxHops; ++hop) {
      if (const auto argument = body->arguments.find(name); argument != body->arguments.end()) {
        name = argument->second;
        body = &graph_;
      }
      const NodeDef* node = body->Find(name);
      if (node && node != prefix_ && node->op() == "Identity" && node->input_size() > 0) {
        name = node->input(0);
        continue;
      }
      int index = 0;
      const size_t colon = name.rfind(':');
      if (colon != name.npos && !absl::SimpleAtoi(name.substr(colon + 1), &index)) break;
      return {node, body, index};
    }
    return {};
  }

  // The element of a RestoreV2 node's constant input that belongs to one of its outputs.
  std::optional<std::string> StringFor(const Source& restored, int input) const {
    const NodeDef* constant = SourceOf(*restored.node, input, restored.body).node;
    if (!constant || constant->op() != "Const" || !constant->attr().contains("value")) return {};
    const TensorProto& tensor = constant->attr().at("value").tensor();
    const int64_t count = TensorShape(tensor.tensor_shape()).num_elements();
    if (restored.index < 0 || restored.index >= count || !tensor.tensor_content().empty())
      return {};
    // The last value stands for any that are left out.
    const int stored = tensor.string_val_size();
    return stored == 0 ? "" : tensor.string_val(std::min(restored.index, stored - 1));
  }

  bool ReadNode(const NodeDef& node, const Body& body) {
    const std::string& op = node.op();
    if (op != "Assign" && op != "AssignVariableOp") {
      return op == "Const" || op == "Identity" || op == "NoOp" || op == "RestoreV2" ||
             IsVariableOp(op);
    }
    const auto validates = node.attr().find("validate_shape");
    if (op == "Assign" && validates != node.attr().end() && !validates->second.b()) return false;
    const Source variable = SourceOf(node, 0, &body), value = SourceOf(node, 1, &body);
    if (!variable.node || variable.body != &graph_ || !IsVariableOp(variable.node->op()) ||
        !value.node || value.node->op() != "RestoreV2" ||
        SourceOf(*value.node, 0, value.body).node != prefix_) {
      return false;
    }
    std::optional<std::string> key = StringFor(value, 1), slice = StringFor(value, 2);
    if (!key || !slice) return false;
    bytes_ += variable.node->name().size() + key->size() + slice->size();
    if (bytes_ > kMaxPlanBytes) return false;
    assignments_.push_back({variable.node->name(), *std::move(key), *std::move(slice)});
    return true;
  }

  bool ReadCall(const NodeDef& call) {
    if (std::exchange(has_read_a_call_, true)) return false;
    for (const FunctionDef& function : meta_graph_.graph_def().library().function()) {
      const OpDef& signature = function.signature();
      if (signature.name() != Callee(call)) continue;
      if (call.input_size() < signature.input_arg_size()) return false;
      Body body(function.node_def());
      for (int i = 0; i < signature.input_arg_size(); ++i) {
        body.arguments.emplace(signature.input_arg(i).name(), call.input(i));
      }
      return std::ranges::all_of(function.node_def(),
                                 [&](const NodeDef& node) { return ReadNode(node, body); });
    }
    return false;
  }

  const MetaGraphDef& meta_graph_;
  const Body& graph_;
  const NodeDef* const prefix_;
  std::vector<RestorePlan::Assignment> assignments_;
  size_t bytes_ = 0;
  bool has_read_a_call_ = false;
};

std::vector<RestorePlan::Capture> CapturesOf(const MetaGraphDef& meta_graph, const Body& graph) {
  std::vector<RestorePlan::Capture> captures;
  const auto& functions = meta_graph.object_graph_def().concrete_functions();
  for (const NodeDef& node : meta_graph.graph_def().node()) {
    const auto function = IsCall(node) ? functions.find(Callee(node)) : functions.end();
    if (function == functions.end()) continue;
    const auto& objects = function->second.bound_inputs();
    const auto is_data = [](const std::string& input) { return !input.starts_with('^'); };
    const int first = std::ranges::count_if(node.input(), is_data) - objects.size();
    for (int i = 0; first >= 0 && i < objects.size(); ++i) {
      const NodeDef* input = graph.Find(node.input(first + i));
      if (input && input->op() == "VarHandleOp") captures.push_back({input->name(), objects[i]});
    }
  }
  return captures;
}

}  // namespace

RestorePlan::RestorePlan(const MetaGraphDef& meta_graph) {
  const Body graph(meta_graph.graph_def().node());
  if (meta_graph.saver_def().restore_op_name().empty()) {
    assignments.emplace();
  } else {
    assignments = RestoreOpReader(meta_graph, graph).Read();
  }
  captures = CapturesOf(meta_graph, graph);
  for (const FunctionDef& function : meta_graph.graph_def().library().function()) {
    for (const NodeDef& node : function.node_def()) {
      functions_name_variables |= IsVariableOp(node.op());
    }
  }
}

HashMap<int, std::string> VariableKeys(const SavedObjectGraph& objects,
                                       const TrackableObjectGraph& checkpoint) {
  HashMap<int, std::string> keys;
  // Each node of either graph is matched once, which ends cycles and bounds the work.
  std::vector<bool> is_matched(objects.nodes_size()), is_taken(checkpoint.nodes_size());
  std::vector<std::pair<int, int>> pairs = {{0, 0}};
  for (size_t next = 0; next < pairs.size(); ++next) {
    const auto [object, saved] = pairs[next];
    if (object < 0 || object >= objects.nodes_size() || is_matched[object] || saved < 0 ||
        saved >= checkpoint.nodes_size() || is_taken[saved]) {
      continue;
    }
    is_matched[object] = true;
    is_taken[saved] = true;
    for (const auto& attribute : checkpoint.nodes(saved).attributes()) {
      if (attribute.name() == "VARIABLE_VALUE") keys[object] = attribute.checkpoint_key();
    }
    HashMap<absl::string_view, int> saved_children;
    for (const ObjectReference& child : checkpoint.nodes(saved).children()) {
      saved_children.emplace(child.local_name(), child.node_id());
    }
    for (const ObjectReference& child : objects.nodes(object).children()) {
      const auto match = saved_children.find(child.local_name());
      if (match != saved_children.end()) pairs.emplace_back(child.node_id(), match->second);
    }
  }
  return keys;
}

}  // namespace runnel::internal
