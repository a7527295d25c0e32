#include "runnel/io/tflite/operators/rules.h"

#include <optional>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal::tflite {
namespace {

std::optional<Rule> FindRule(const schema::OperatorCode& code, const OpRegistry& registry) {
  const Builtin builtin = BuiltinOf(code);
  absl::string_view name = builtin == Builtin::CUSTOM ? View(code.custom_name()) : "";
  for (const auto family : kFamilies) {
    for (const Rule& rule : family()) {
      if (rule.code == builtin && rule.custom_name == name) return rule;
    }
  }
  constexpr size_t kMaxOpNameBytes = 256;
  if (name.size() > kMaxOpNameBytes || !absl::ConsumePrefix(&name, "Flex")) return std::nullopt;
  const OpSchema* schema = registry.Find(name);
  if (!schema || schema->is_internal()) return std::nullopt;
  return Rule{builtin, Flex, schema->name.c_str()};
}

}  // namespace

void Direct(const Operator& op) { op.SetAllStored(op.graph.Add(op.op, op.AllStored())); }

void CheckForMissingOperators(Translation& translation) {
  const ModelFile& file = translation.file;
  std::vector<bool> is_seen(List(file.model().operator_codes()).size());
  std::set<std::string> missing;
  for (const schema::Subgraph* subgraph : List(file.model().subgraphs())) {
    for (const schema::Operator* op : List(subgraph->operators())) {
      const schema::OperatorCode& code = file.CodeOf(*op);
      if (is_seen[op->code_index()]) continue;
      is_seen[op->code_index()] = true;
      if (!FindRule(code, translation.registry)) missing.insert(OperatorName(code));
    }
  }
  if (missing.empty()) return;
  RefuseAsUnsupported("the model needs ", missing.size(),
                      missing.size() == 1 ? " operator" : " operators",
                      " that Runnel lacks: ", absl::StrJoin(missing, ", "));
}

void Translate(Subgraph& subgraph, const schema::Operator& table) {
  const Translation& translation = subgraph.translation;
  const Rule rule = FindRule(translation.file.CodeOf(table), translation.registry).value();
  rule.translate(Operator(subgraph, table, rule.op));
}

}  // namespace runnel::internal::tflite
