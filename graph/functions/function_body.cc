#include "runnel/graph/functions/function_body.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runnel/base/errors.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/graphdef/node_importer.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {
namespace {

// A few bytes name a whole list, so its length bounds what they can cost.
constexpr int64_t kMaxWholeList = 256;
// Attrs are searched in order.
constexpr int kMaxFunctionAttrs = 1024;

absl::Status CheckAttrCount(int count) {
  if (count <= kMaxFunctionAttrs) return absl::OkStatus();
  return InvalidArgument("a function may have ", kMaxFunctionAttrs, " attrs, got ", count);
}

// In a function a tensor is "argument", "node:output:index", or all of a list, "node:output".
absl::Status Resolve(const Graph& graph, absl::string_view name, Endpoints& tensors) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, absl::MaxSplits(':', 2));
  Node* node = graph.FindNode(parts[0]);
  const auto missing = [&] { return InvalidArgument("\"", name, "\" is not in the function"); };
  if (!node) return missing();
  // A broken node's outputs cannot be counted, and its own fault comes first.
  if (parts.size() == 1 || (node->num_outputs() == 0 && !CheckAttrs(SpecOf(*node)).ok())) {
    tensors.push_back({node, 0});
    return absl::OkStatus();
  }
  int64_t first = 0;
  for (const ArgSchema& arg : node->schema().outputs) {
    const int64_t length = std::min(ArgLength(arg, node->attrs()), kMaxNodeArity);
    if (arg.name != parts[1]) {
      first += length;
      continue;
    }
    if (parts.size() == 2 && length > kMaxWholeList) {
      return InvalidArgument("\"", name, "\" stands for ", length, " tensors; the limit is ",
                             kMaxWholeList);
    }
    int64_t index = 0;
    if (parts.size() == 3 &&
        (!absl::SimpleAtoi(parts[2], &index) || index < 0 || index >= length)) {
      return missing();
    }
    for (const int64_t end = parts.size() == 3 ? index + 1 : length; index < end; ++index) {
      tensors.push_back({node, static_cast<int>(first + index)});
    }
    return absl::OkStatus();
  }
  return missing();
}

absl::Status Connect(const Graph& graph, const NodeDef& def, NodeSpec& spec) {
  for (absl::string_view input : def.input()) {
    if (!absl::ConsumePrefix(&input, "^")) {
      RUNNEL_RETURN_IF_ERROR(Resolve(graph, input, spec.inputs));
    } else if (Node* source = graph.FindNode(input)) {
      spec.control_inputs.push_back(source);
    } else {
      return InvalidArgument("\"", input, "\" is not in the function");
    }
  }
  return absl::OkStatus();
}

absl::Status AddArguments(const OpDef& signature, const AttrMap& bindings, NodeImporter& importer,
                          FunctionBody& body) {
  for (const OpDef::ArgDef& arg : signature.input_arg()) {
    const DataType type = arg.type_attr().empty() ? arg.type() : bindings[arg.type_attr()].Type();
    if (type == DT_INVALID || !arg.number_attr().empty()) {
      return InvalidArgument("argument \"", arg.name(), "\" must be one tensor of a known type");
    }
    body.arguments.push_back({&importer.AddPlaceholder(arg.name(), type), 0});
  }
  return absl::OkStatus();
}

absl::Status FindResults(const FunctionDef& function, FunctionBody& body) {
  for (const OpDef::ArgDef& arg : function.signature().output_arg()) {
    const auto found = function.ret().find(arg.name());
    if (found == function.ret().end()) return InvalidArgument("nothing gives \"", arg.name(), "\"");
    RUNNEL_RETURN_IF_ERROR(Resolve(*body.graph, found->second, body.results));
  }
  return absl::OkStatus();
}

bool RunsOnlyListedEffects(const Node& caller, const FunctionDef& function) {
  const Role role = RoleOf(caller);
  if (role == Role::kCall || role == Role::kCallByName) return role == Role::kCall;
  const auto stays_whole = function.attr().find("_noinline");
  return caller.attrs()[kInlinedAttr].Bool() &&
         (stays_whole == function.attr().end() || !stays_whole->second.b());
}

// Nothing outside a frame can wait for a node in it, so that runs only if the loop needs it.
void DropNodesInFrames(const Graph& graph, std::vector<Node*>& nodes) {
  std::vector<int> depths(graph.num_nodes());
  for (const Node* node : NeededNodes(graph, {}, {}, nodes).value_or(std::vector<Node*>())) {
    int& depth = depths[node->id()];
    for (const Endpoint& input : node->inputs()) {
      if (input.node) depth = std::max(depth, depths[input.node->id()]);
    }
    for (const Node* input : node->control_inputs()) depth = std::max(depth, depths[input->id()]);
    depth += (RoleOf(*node) == Role::kEnter) - (RoleOf(*node) == Role::kExit);
  }
  std::erase_if(nodes, [&](const Node* node) { return depths[node->id()] > 0; });
}

absl::Status FindEffects(const Node& caller, const FunctionDef& function, FunctionBody& body) {
  std::vector<Node*>& effects = body.effects;
  if (!RunsOnlyListedEffects(caller, function)) {
    std::ranges::copy_if(body.graph->nodes(), std::back_inserter(effects),
                         [](const Node* node) { return HasEffect(*node); });
    if (!effects.empty()) DropNodesInFrames(*body.graph, effects);
  }
  for (const auto& [key, name] : function.control_ret()) {
    Node* node = body.graph->FindNode(name);
    if (!node) return InvalidArgument("\"", name, "\" is not in the function");
    effects.push_back(node);
  }
  std::ranges::sort(effects, {}, &Node::id);
  effects.erase(std::unique(effects.begin(), effects.end()), effects.end());
  return absl::OkStatus();
}

absl::StatusOr<FunctionBody> Import(const Graph& owner, const Node& caller,
                                    const FunctionDef& function, AttrMap bindings) {
  RUNNEL_RETURN_IF_ERROR(CheckAttrCount(function.signature().attr_size()));
  for (const OpDef::AttrDef& attr : function.signature().attr()) {
    if (!attr.has_default_value() || bindings.Find(attr.name())) continue;
    RUNNEL_ASSIGN_OR_RETURN(Attribute value, AttributeFromProto(attr.default_value()));
    bindings.Set(attr.name(), std::move(value));
  }
  FunctionBody body{std::make_unique<Graph>(owner.registry(), GraphEditor::evaluator(owner))};
  NodeImporter importer(*body.graph, LibraryOf(owner), kGraphDefVersion, bindings);
  RUNNEL_RETURN_IF_ERROR(AddArguments(function.signature(), bindings, importer, body));
  for (const NodeDef& def : function.node_def()) importer.AddCopy(def);
  for (int i = 0; i < function.node_def_size(); ++i) {
    Node& node = *body.graph->nodes()[body.arguments.size() + i];
    GraphEditor::NoteError(node,
                           Connect(*body.graph, function.node_def(i), GraphEditor::spec(node)));
  }
  RUNNEL_RETURN_IF_ERROR(FindResults(function, body));
  RUNNEL_RETURN_IF_ERROR(FindEffects(caller, function, body));
  return body;
}

}  // namespace

absl::StatusOr<FunctionBody> ImportFunction(const Graph& owner, const Node& caller,
                                            absl::string_view name, AttrMap bindings) {
  const FunctionDef* function = LibraryOf(owner).Find(name);
  if (!function) return InvalidArgument("the graph's library has no function \"", name, "\"");
  absl::StatusOr<FunctionBody> body = Import(owner, caller, *function, std::move(bindings));
  if (!body.ok()) return WithContext(body.status(), Text("function \"", name, "\""));
  return body;
}

absl::StatusOr<AttrMap> BindingsOf(const NameAttrList& function) {
  RUNNEL_RETURN_IF_ERROR(CheckAttrCount(function.attr_size()));
  AttrMap bindings;
  for (const auto& [name, proto] : function.attr()) {
    RUNNEL_ASSIGN_OR_RETURN(Attribute value, AttributeFromProto(proto));
    bindings.Set(name, std::move(value));
  }
  return bindings;
}

}  // namespace runnel::internal
