#include "runnel/graph/op_census.h"

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

GraphSummary::OpUse& CountUse(const std::string& op, const std::string& node, OpCensus& census) {
  GraphSummary::OpUse& use = census[op];
  if (use.nodes++ == 0) use.first_node = node;
  return use;
}

OpCensus CountOps(const Graph& graph, absl::Span<const Node* const> nodes) {
  OpCensus ops;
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
    GraphSummary::OpUse& use = CountUse(op, node, ops);
    if (use.nodes > 1) return;
    const OpSchema* schema = graph.registry().Find(op);
    use.is_supported = (schema && !schema->is_internal()) || reach(op);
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

std::string DescribeUse(const std::string& op, const GraphSummary::OpUse& use) {
  return Text(op, " (node \"", use.first_node, "\"",
              use.nodes > 1 ? Text(" and ", use.nodes - 1, " more") : "", ")");
}

std::string ListUses(const OpCensus& census) {
  std::string list;
  for (const auto& [op, use] : census) list += Text(list.empty() ? "" : ", ", DescribeUse(op, use));
  return list;
}

absl::Status CheckOpsAreKnown(const Graph& graph, absl::Span<const Node* const> nodes) {
  OpCensus lacking = CountOps(graph, nodes);
  std::erase_if(lacking, [](const auto& entry) { return entry.second.is_supported; });
  if (lacking.empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kUnimplemented, "the graph needs ", lacking.size(),
               lacking.size() == 1 ? " op" : " ops", " that Runnel lacks: ", ListUses(lacking));
}

}  // namespace runnel::internal
