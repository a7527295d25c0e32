#pragma once

#include "runnel/graph/node.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

// What a node does in control flow. An op's Ref, stateless and stateful forms have one role.
enum class Role : uint8_t {
  kNone,
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger,
  kIf,
  kCase,
  kWhile,
  kCall,
  kCallByName,
};

Role StructuralRole(const OpSchema& schema);

inline Role RoleOf(const Node& node) {
  return node.schema().traits.structural ? StructuralRole(node.schema()) : Role::kNone;
}

// Whether the input closes a loop.
inline bool IsBackEdge(const Node& node, int input) {
  return RoleOf(node) == Role::kMerge && node.input(input).node &&
         RoleOf(*node.input(input).node) == Role::kNextIteration;
}

}  // namespace runnel::internal
