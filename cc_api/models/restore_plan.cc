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

bool IsRestore(const std::string& op) {
  return op == "RestoreV2" || op == "RestoreSlice" || op == "Restore";
}

class RestoreOpReader {
 public:
  RestoreOpReader(const GraphDef& graph_def, const SaverDef& saver, const Body& graph)
      : graph_def_(graph_def),
        saver_(saver),
        graph_(graph),
        prefix_(graph.Find(saver.filename_tensor_name())) {}

  // Nothing if it cannot be told which resources the restore op changes.
  std::optional<std::vector<RestorePlan::Assignment>> Read() {
    HashSet<const NodeDef*> seen = {prefix_};
    std::vector<absl::string_view> waiting = {saver_.restore_op_name()};
    while (!waiting.empty()) {
      const NodeDef* node = graph_.Find(waiting.back());
      waiting.pop_back();
      if (!node || !prefix_) return std::nullopt;
      if (!seen.insert(node).second || GivesResource(*node)) continue;
      if (!(IsCall(*node) ? ReadCall(*node) : ReadNode(*node, graph_))) return std::nullopt;
      waiting.insert(waiting.end(), node->input().begin(), node->input().end());
    }
    return std::move(assignments_);
  }

  std::vector<std::string> TakeOpaque() { return std::move(opaque_); }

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

  // The element of a restoring node's constant input that belongs to one of its outputs.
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

  // Such a node restores nothing. A call that is given no prefix may be one that makes a table.
  static bool GivesResource(const NodeDef& node) {
    return IsVariableOp(node.op()) || node.attr().contains("shared_name") ||
           (node.input().empty() && node.op() != "Const" && node.op() != "NoOp");
  }

  // Sets `key` and `slice` if this input is a tensor from the checkpoint, as it is stored.
  bool FindKey(const NodeDef& node, int input, const Body& body, std::string& key,
               std::string& slice) const {
    const Source value = SourceOf(node, input, &body);
    if (!value.node || !IsRestore(value.node->op()) ||
        SourceOf(*value.node, 0, value.body).node != prefix_) {
      return false;
    }
    std::optional<std::string> name = StringFor(value, 1);
    std::optional<std::string> spec = value.node->op() == "Restore" ? "" : StringFor(value, 2);
    if (!name || !spec) return false;
    key = *std::move(name);
    slice = *std::move(spec);
    return true;
  }

  std::optional<RestorePlan::Assignment> AsAssignment(const NodeDef& node, const Body& body) const {
    const Source target = SourceOf(node, 0, &body);
    if (!target.node || target.body != &graph_) return std::nullopt;
    const std::string &op = node.op(), &kind = target.node->op();
    const bool fills_table = op.starts_with("LookupTableImport") && IsRestorableTableOp(kind);
    const bool assigns = (op == "Assign" || op == "AssignVariableOp") && IsVariableOp(kind);
    RestorePlan::Assignment assignment{.resource = target.node->name()};
    if (!(fills_table || assigns) || MayReshape(node, *target.node) ||
        !FindKey(node, 1, body, assignment.key, assignment.slice)) {
      return std::nullopt;
    }
    std::string slice;
    if (fills_table && (!FindKey(node, 2, body, assignment.values_key, slice) || !slice.empty())) {
      return std::nullopt;
    }
    return assignment;
  }

  // Whether the node may give a variable another shape than it declares.
  static bool MayReshape(const NodeDef& node, const NodeDef& variable) {
    const auto validates = node.attr().find("validate_shape");
    if (node.op() != "Assign" || validates == node.attr().end() || validates->second.b()) {
      return false;
    }
    const auto shape = variable.attr().find("shape");
    return shape == variable.attr().end() || !PartialShape(shape->second.shape()).unknown_rank();
  }

  // False if it cannot be told what the node changes.
  bool ReadNode(const NodeDef& node, const Body& body) {
    const std::string& op = node.op();
    if (op == "Const" || op == "Identity" || op == "NoOp" || op == "Reshape" || op == "Cast" ||
        IsRestore(op)) {
      return true;
    }
    if (std::optional<RestorePlan::Assignment> found = AsAssignment(node, body)) {
      bytes_ += found->resource.size() + found->key.size() + found->slice.size() +
                found->values_key.size();
      assignments_.push_back(*std::move(found));
      return bytes_ <= kMaxPlanBytes;
    }
    const size_t known = opaque_.size();
    for (int i = 0; i < node.input_size(); ++i) {
      const Source source = SourceOf(node, i, &body);
      if (source.node && source.body == &graph_ && source.node != prefix_ &&
          !node.input(i).starts_with('^') && GivesResource(*source.node)) {
        bytes_ += source.node->name().size();
        if (bytes_ > kMaxPlanBytes) return false;
        opaque_.push_back(source.node->name());
      }
    }
    return opaque_.size() > known;
  }

  bool ReadCall(const NodeDef& call) {
    if (std::exchange(has_read_a_call_, true)) return false;
    for (const FunctionDef& function : graph_def_.library().function()) {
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

  const GraphDef& graph_def_;
  const SaverDef& saver_;
  const Body& graph_;
  const NodeDef* const prefix_;
  std::vector<RestorePlan::Assignment> assignments_;
  std::vector<std::string> opaque_;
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
    RestoreOpReader reader(meta_graph.graph_def(), meta_graph.saver_def(), graph);
    assignments = reader.Read();
    opaque = reader.TakeOpaque();
  }
  captures = CapturesOf(meta_graph, graph);
}

std::vector<RestorePlan::Assignment> AssignmentsOf(const GraphDef& graph, const SaverDef& saver) {
  const Body nodes(graph.node());
  return RestoreOpReader(graph, saver, nodes)
      .Read()
      .value_or(std::vector<RestorePlan::Assignment>());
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
