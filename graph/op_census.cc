#include "runnel/graph/op_census.h"

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graphdef/diagnoses.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {
namespace {

bool IsRegistered(const Graph& graph, const std::string& op) {
  const OpSchema* schema = graph.registry().Find(op);
  return schema && !schema->is_internal();
}

}  // namespace

GraphSummary::OpUse& CountUse(const std::string& op, const std::string& node, OpCensus& census) {
  GraphSummary::OpUse& use = census[op];
  if (use.nodes++ == 0) use.first_node = node;
  return use;
}

std::vector<const FunctionDef*> FunctionsReachedBy(const Graph& graph,
                                                   absl::Span<const Node* const> nodes) {
  const FunctionLibrary& library = LibraryOf(graph);
  std::vector<const FunctionDef*> reached;
  if (library.proto().function().empty()) return reached;
  HashSet<const FunctionDef*> seen;
  const auto reach = [&](absl::string_view name) {
    const FunctionDef* function = library.Find(name);
    if (function && seen.insert(function).second) reached.push_back(function);
  };
  const auto reach_all = [&](const AttrValue& attr) {
    if (attr.has_func()) reach(attr.func().name());
    for (const NameAttrList& function : attr.list().func()) reach(function.name());
  };
  const auto reach_op = [&](const std::string& op) {
    if (library.Find(op) && !IsRegistered(graph, op)) reach(op);
  };
  for (const Node* node : nodes) {
    reach_op(node->type_string());
    for (const auto& [name, attr] : node->attrs()) {
      if (attr.stored()) reach_all(*attr.stored());
    }
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const NodeDef& node : reached[next]->node_def()) {
      reach_op(node.op());
      for (const auto& [name, attr] : node.attr()) reach_all(attr);
    }
  }
  return reached;
}

OpCensus CountOps(const Graph& graph, absl::Span<const Node* const> nodes) {
  OpCensus ops;
  for (const Node* node : nodes) CountUse(node->type_string(), node->name(), ops);
  for (const FunctionDef* function : FunctionsReachedBy(graph, nodes)) {
    for (const NodeDef& node : function->node_def()) CountUse(node.op(), node.name(), ops);
  }
  for (auto& [op, use] : ops)
    use.is_supported = IsRegistered(graph, op) || LibraryOf(graph).Find(op);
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
  const std::string advice = PipelineAdvice(nodes);
  return Error(absl::StatusCode::kUnimplemented, advice, advice.empty() ? "" : ". As it is, ",
               "the graph needs ", lacking.size(), lacking.size() == 1 ? " op" : " ops",
               " that Runnel lacks: ", ListUses(lacking));
}

}  // namespace runnel::internal
