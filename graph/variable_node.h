// The nodes that name a variable.
#pragma once

#include "runnel/graph/node.h"

namespace runnel::internal {

inline bool IsVariableOp(absl::string_view op) {
  return op == "VarHandleOp" || op == "VariableV2" || op == "Variable";
}

inline bool NamesVariable(const Node& node) { return IsVariableOp(node.type_string()); }

}  // namespace runnel::internal
