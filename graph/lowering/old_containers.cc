#include "runnel/graph/lowering/old_containers.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/schema/node_check.h"

namespace runnel::internal {
namespace {

std::string SuccessorOf(absl::string_view op) {
  if (op == "TensorArrayPack") return "TensorArrayGatherV3";
  if (op == "TensorArrayUnpack") return "TensorArrayScatterV3";
  return Text(absl::StripSuffix(op, "V2"), absl::StartsWith(op, "Stack") ? "V2" : "V3");
}

bool PassesOn(const Node& node) {
  using enum Role;
  const Role role = RoleOf(node);
  return role == kSwitch || role == kMerge || role == kEnter || role == kExit ||
         role == kNextIteration || node.type_string() == "Identity" ||
         node.type_string() == "RefIdentity";
}

// Adds nodes that have the name of `like`, and keeps the first error.
class NodeAdder {
 public:
  NodeAdder(Graph& graph, const NodeSpec& like) : graph_(graph), like_(like) {}

  const absl::Status& status() const { return status_; }

  Endpoint Add(absl::string_view op, Endpoints inputs, AttrMap attrs = {}) {
    NodeSpec spec{.name = like_.name,
                  .schema = graph_.registry().Find(op),
                  .inputs = std::move(inputs),
                  .control_inputs = like_.control_inputs,
                  .attrs = std::move(attrs),
                  .source = like_.source};
    if (anchor_) spec.control_inputs.push_back(anchor_);
    if (status_.ok()) status_ = CompleteAndCheck(spec);
    if (!status_.ok()) return {};
    Node* node = GraphEditor::Append(graph_, std::move(spec));
    GraphEditor::MakePorts(*node);
    return {node, 0};
  }

  Endpoint Int(int32_t value) {
    return Add("Const", {}, {{"dtype", DT_INT32}, {"value", Tensor(value)}});
  }

  // Later nodes wait for `value`, which puts constants in its loop and its branch.
  void Follow(const Endpoint& value) { anchor_ = Add("Identity", {value}).node; }

 private:
  Graph& graph_;
  const NodeSpec& like_;
  Node* anchor_ = nullptr;
  absl::Status status_;
};

}  // namespace

bool IsOldContainerOp(const OpSchema& schema) {
  if (schema.kernel || !schema.shape_function) return false;
  // A user's op may begin with the same words.
  const auto is_one_of = [](absl::string_view verb,
                            std::initializer_list<absl::string_view> verbs) {
    return std::ranges::find(verbs, verb) != verbs.end();
  };
  absl::string_view verb = schema.name;
  if (absl::ConsumePrefix(&verb, "Stack")) return is_one_of(verb, {"", "Push", "Pop", "Close"});
  return absl::ConsumePrefix(&verb, "TensorArray") &&
         (is_one_of(verb, {"Pack", "Unpack"}) ||
          is_one_of(absl::StripSuffix(verb, "V2"), {"", "Grad", "Size", "Close", "Write", "Scatter",
                                                    "Split", "Read", "Gather", "Concat"}));
}

bool ContainerUpgrader::IsOldHandle(const Endpoint& output) const {
  if (givers_.empty() || !givers_.contains(output.node) || copier_.IsFed(output)) return false;
  return output.index == 0 || (output.index == 1 && RoleOf(*output.node) == Role::kSwitch);
}

absl::Status ContainerUpgrader::Rename(const Node& node, NodeSpec& spec) {
  const OpSchema& written = *spec.schema;
  const OpRegistry& registry = copier_.graph().registry();
  const auto is_handle = [this](const Endpoint& input) { return IsOldHandle(input); };
  const bool is_old = IsOldContainerOp(written);
  const bool takes_handle = is_old && !written.inputs.empty() && written.inputs[0].name == "handle";
  if (takes_handle && (node.num_inputs() == 0 || !is_handle(node.input(0)))) {
    return InvalidArgument(
        "the handle must come from the op that makes the array or stack, by way "
        "of nothing but Identity and the ops of loops and branches");
  }
  if (!PassesOn(node) &&
      std::any_of(node.inputs().begin() + takes_handle, node.inputs().end(), is_handle)) {
    return InvalidArgument("the handle of an array or a stack cannot be read as strings");
  }
  if (is_old) {
    spec.schema = registry.Find(SuccessorOf(written.name));
    if (!written.outputs.empty() && written.outputs[0].name.ends_with("handle"))
      givers_.insert(&node);
  } else if (std::ranges::any_of(node.inputs(), is_handle)) {
    spec.schema = registry.Find(absl::StripPrefix(written.name, "Ref"));
    spec.attrs.Set("T", DT_RESOURCE);
    givers_.insert(&node);
  }
  return absl::OkStatus();
}

absl::Status ContainerUpgrader::Complete(const Node& node, NodeSpec& spec) {
  const std::string& op = node.type_string();
  NodeAdder adder(copier_.graph(), spec);
  Endpoints& inputs = spec.inputs;
  const bool is_whole = std::ranges::all_of(inputs, &Endpoint::node);
  if (op == "Stack") {
    inputs.push_back(adder.Int(-1));
  } else if (op == "TensorArrayPack" && inputs.size() == 2 && is_whole) {
    const Endpoint size = adder.Add("TensorArraySizeV3", inputs);
    adder.Follow(size);
    inputs.insert(inputs.begin() + 1, adder.Add("Range", {adder.Int(0), size, adder.Int(1)}));
  } else if (op == "TensorArrayUnpack" && inputs.size() == 3 && is_whole) {
    const Endpoint shape = adder.Add("Shape", {inputs[1]});
    adder.Follow(shape);
    const Endpoint zero = adder.Int(0), rows = adder.Add("GatherV2", {shape, zero, zero});
    inputs.insert(inputs.begin() + 1, adder.Add("Range", {zero, rows, adder.Int(1)}));
  }
  return adder.status();
}

}  // namespace runnel::internal
