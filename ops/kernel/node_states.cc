#include "runnel/ops/kernel/node_states.h"

#include "runnel/base/interruption.h"

namespace runnel::internal {

absl::StatusOr<std::shared_ptr<void>> NodeStates::Get(
    const std::string& node, absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make) {
  std::unique_lock lock(mutex_, std::defer_lock);
  LockUnlessInterrupted(lock);
  std::shared_ptr<void>& state = states_[node];
  if (!state) {
    RUNNEL_ASSIGN_OR_RETURN(state, make());
  }
  return state;
}

}  // namespace runnel::internal
