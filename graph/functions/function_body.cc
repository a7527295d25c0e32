#include "runnel/graph/functions/function_body.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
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

// The arguments that are lists, by name.
using Lists = HashMap<std::string, Endpoints>;

absl::Status CheckWholeList(absl::string_view name, int64_t length) {
  if (length <= kMaxWholeList) return absl::OkStatus();
  return InvalidArgument("\"", name, "\" stands for ", length, " tensors; the limit is ",
                         kMaxWholeList);
}

// In a function a tensor is "argument", "argument:index" or "node:output:index". Without the index
// it is all of a list.
absl::Status Resolve(const Graph& graph, const Lists& lists, absl::string_view name,
                     Endpoints& tensors) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, absl::MaxSplits(':', 2));
  Node* node = graph.FindNode(parts[0]);
  const auto missing = [&] { return InvalidArgument("\"", name, "\" is not in the function"); };
  if (const auto list = lists.find(parts[0]); list != lists.end()) {
    const Endpoints& all = list->second;
    if (parts.size() == 1) {
      RUNNEL_RETURN_IF_ERROR(CheckWholeList(name, std::ssize(all)));
      tensors.insert(tensors.end(), all.begin(), all.end());
      return absl::OkStatus();
    }
    size_t index = 0;
    if (parts.size() > 2 || !absl::SimpleAtoi(parts[1], &index) || index >= all.size()) {
      return missing();
    }
    tensors.push_back(all[index]);
    return absl::OkStatus();
  }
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
    if (parts.size() == 2) RUNNEL_RETURN_IF_ERROR(CheckWholeList(name, length));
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

absl::Status Connect(const Graph& graph, const Lists& lists, const NodeDef& def, NodeSpec& spec) {
  for (absl::string_view input : def.input()) {
    if (!absl::ConsumePrefix(&input, "^")) {
      RUNNEL_RETURN_IF_ERROR(Resolve(graph, lists, input, spec.inputs));
    } else if (lists.contains(input)) {
      Endpoints all;
      RUNNEL_RETURN_IF_ERROR(Resolve(graph, lists, input, all));
      for (const Endpoint& element : all) spec.control_inputs.push_back(element.node);
    } else if (Node* source = graph.FindNode(input)) {
      spec.control_inputs.push_back(source);
    } else {
      return InvalidArgument("\"", input, "\" is not in the function");
    }
  }
  return absl::OkStatus();
}

// The caller has `given` inputs, so no more placeholders than that are made for lists.
absl::StatusOr<Lists> AddArguments(const OpDef& signature, const AttrMap& bindings, int given,
                                   NodeImporter& importer, FunctionBody& body) {
  Lists lists;
  for (const OpDef::ArgDef& arg : signature.input_arg()) {
    const auto& types = bindings[arg.type_list_attr()].Types();
    const bool has_types = !arg.type_list_attr().empty();
    const bool is_list = has_types || !arg.number_attr().empty();
    const std::string& length_attr = has_types ? arg.type_list_attr() : arg.number_attr();
    const int64_t length = has_types ? std::ssize(types)
                           : is_list ? bindings[length_attr].Int()
                                     : 1;
    if (is_list && !bindings[length_attr].Is(has_types ? AttrKind::kTypeList : AttrKind::kInt)) {
      return InvalidArgument("argument \"", arg.name(), "\" needs a value for the attr \"",
                             length_attr, "\"");
    }
    if (is_list && (length < 0 || length > given - std::ssize(body.arguments))) {
      return InvalidArgument("argument \"", arg.name(), "\" is a list of ", length,
                             " tensors, but the call has ", given, " inputs in all");
    }
    Endpoints* const list = is_list ? &lists[arg.name()] : nullptr;
    for (int64_t i = 0; i < length; ++i) {
      const DataType type = has_types                 ? types[i]
                            : arg.type_attr().empty() ? arg.type()
                                                      : bindings[arg.type_attr()].Type();
      if (type == DT_INVALID) {
        return InvalidArgument("argument \"", arg.name(), "\" must have a known type");
      }
      // No reference can spell a name with a colon, so these take none of a node's.
      const std::string name = list ? Text("arguments:", body.arguments.size()) : arg.name();
      body.arguments.push_back({&importer.AddPlaceholder(name, type), 0});
      if (list) list->push_back(body.arguments.back());
    }
  }
  return lists;
}

absl::Status FindResults(const FunctionDef& function, const Lists& lists, FunctionBody& body) {
  for (const OpDef::ArgDef& arg : function.signature().output_arg()) {
    const auto found = function.ret().find(arg.name());
    if (found == function.ret().end()) return InvalidArgument("nothing gives \"", arg.name(), "\"");
    RUNNEL_RETURN_IF_ERROR(Resolve(*body.graph, lists, found->second, body.results));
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
  RUNNEL_ASSIGN_OR_RETURN(const Lists lists, AddArguments(function.signature(), bindings,
                                                          caller.num_inputs(), importer, body));
  for (const NodeDef& def : function.node_def()) importer.AddCopy(def);
  for (int i = 0; i < function.node_def_size(); ++i) {
    Node& node = *body.graph->nodes()[body.arguments.size() + i];
    GraphEditor::NoteError(
        node, Connect(*body.graph, lists, function.node_def(i), GraphEditor::spec(node)));
  }
  RUNNEL_RETURN_IF_ERROR(FindResults(function, lists, body));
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
