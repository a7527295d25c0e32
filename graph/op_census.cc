#include "runnel/graph/op_census.h"

#include "runnel/graph/function_library.h"
#include "runnel/graph/op_schema.h"
#include "runnel/graph/subgraph.h"
#include "runnel/tensor/errors.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel::internal {

std::map<std::string, OpUsers> CountOps(const Graph& graph, absl::Span<const Node* const> nodes) {
  std::map<std::string, OpUsers> ops;
  HashSet<const FunctionDef*> seen;
  std::vector<const FunctionDef*> pending;
  const auto reach = [&](absl::string_view name) {
    const FunctionDef* function = LibraryOf(graph).Find(name);
    if (function && seen.insert(function).second) pending.push_back(function);
    return function != nullptr;
  };
  const auto reach_all = [&](const AttrValue& attr) {
    if (attr.has_func()) reach(attr.func().name());
    for (const NameAttrList& function : attr.list().func()) reach(function.name());
  };
  const auto count = [&](const std::string& op, const std::string& node) {
    OpUsers& users = ops[op];
    if (users.count++ > 0) return;
    const OpSchema* schema = graph.registry().Find(op);
    users.first = node;
    users.is_known = (schema && !schema->is_internal()) || reach(op);
  };
  for (const Node* node : nodes) {
    count(node->type_string(), node->name());
    for (const auto& [name, attr] : node->attrs()) {
      if (attr.stored()) reach_all(*attr.stored());
    }
  }
  while (!pending.empty()) {
    const FunctionDef& function = *pending.back();
    pending.pop_back();
    for (const NodeDef& node : function.node_def()) {
      count(node.op(), node.name());
      for (const auto& [name, attr] : node.attr()) reach_all(attr);
    }
  }
  return ops;
}

absl::Status CheckOpsAreKnown(const Graph& graph, absl::Span<const Node* const> nodes) {
  std::string list;
  int count = 0;
  for (const auto& [op, users] : CountOps(graph, nodes)) {
    if (users.is_known) continue;
    list += Text(count++ > 0 ? ", " : "", op, " (node \"", users.first, "\"",
                 users.count > 1 ? Text(" and ", users.count - 1, " more") : "", ")");
  }
  if (count == 0) return absl::OkStatus();
  return Error(absl::StatusCode::kUnimplemented, "the graph needs ", count,
               count == 1 ? " op" : " ops", " that Runnel lacks: ", list);
}

}  // namespace runnel::internal
