// The nodes that name a variable.
#pragma once

#include "runnel/graph/node.h"

namespace runnel::internal {

inline bool IsVariableOp(absl::string_view op) {
  return op == "VarHandleOp" || op == "VariableV2" || op == "Variable";
}

// The shared name by which TensorFlow asks for a resource that is not shared.
inline constexpr char kAnonymousName[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// Whether each execution of such a node makes a new variable, which lives as long as its handles.
inline bool MakesAnonymousVariable(absl::string_view op, const AttrMap& attrs) {
  return op == "VarHandleOp" && attrs["shared_name"].String() == kAnonymousName;
}

// Whether the node gives a variable that the session keeps.
inline bool NamesVariable(const Node& node) {
  return IsVariableOp(node.type_string()) &&
         !MakesAnonymousVariable(node.type_string(), node.attrs());
}

}  // namespace runnel::internal
