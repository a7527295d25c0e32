#include "runnel/graph/lowering/role.h"

#include "runnel/base/hash_tables.h"

namespace runnel::internal {

Role StructuralRole(const OpSchema& schema) {
  static const auto* const roles = new HashMap<absl::string_view, Role>{
      {"Switch", Role::kSwitch},
      {"RefSwitch", Role::kSwitch},
      {"Merge", Role::kMerge},
      {"RefMerge", Role::kMerge},
      {"Enter", Role::kEnter},
      {"RefEnter", Role::kEnter},
      {"Exit", Role::kExit},
      {"RefExit", Role::kExit},
      {"NextIteration", Role::kNextIteration},
      {"RefNextIteration", Role::kNextIteration},
      {"LoopCond", Role::kLoopCond},
      {"ControlTrigger", Role::kControlTrigger},
      {"If", Role::kIf},
      {"StatelessIf", Role::kIf},
      {"Case", Role::kCase},
      {"StatelessCase", Role::kCase},
      {"While", Role::kWhile},
      {"StatelessWhile", Role::kWhile},
      {"PartitionedCall", Role::kCall},
      {"StatefulPartitionedCall", Role::kCall},
  };
  const auto found = roles->find(schema.name);
  return found == roles->end() ? Role::kCallByName : found->second;
}

}  // namespace runnel::internal
