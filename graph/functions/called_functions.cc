#include "runnel/graph/functions/called_functions.h"

#include <string>
#include <utility>

#include "runnel/graph/lowering/role.h"

namespace runnel::internal {

bool RunsFunctions(const Node& node) {
  const Role role = RoleOf(node);
  return role == Role::kIf || role == Role::kCase || role == Role::kWhile || role == Role::kCall ||
         role == Role::kCallByName;
}

int NumSelectors(const Node& caller) {
  return RoleOf(caller) == Role::kIf || RoleOf(caller) == Role::kCase;
}

absl::StatusOr<std::vector<FunctionBody>> ImportFunctionsOf(const Graph& graph, const Node& caller,
                                                            InliningBudget* budget) {
  std::vector<FunctionBody> bodies;
  const auto add = [&](const std::string& name, AttrMap bindings) -> absl::Status {
    if (budget) RUNNEL_RETURN_IF_ERROR(budget->Spend(name));
    RUNNEL_ASSIGN_OR_RETURN(bodies.emplace_back(),
                            ImportFunction(graph, caller, name, std::move(bindings)));
    return absl::OkStatus();
  };
  if (RoleOf(caller) == Role::kCallByName) {
    RUNNEL_RETURN_IF_ERROR(add(caller.type_string(), caller.attrs()));
    return bodies;
  }
  for (const char* attr : {"then_branch", "else_branch", "branches", "body", "cond", "f"}) {
    if (!caller.schema().FindAttr(attr)) continue;
    const std::vector<const NameAttrList*> functions = FunctionsIn(caller.attrs()[attr]);
    if (functions.empty()) return InvalidArgument("attr \"", attr, "\" names no function");
    for (const NameAttrList* function : functions) {
      RUNNEL_ASSIGN_OR_RETURN(AttrMap bindings, BindingsOf(*function));
      RUNNEL_RETURN_IF_ERROR(add(function->name(), std::move(bindings)));
    }
  }
  return bodies;
}

}  // namespace runnel::internal
