#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/status.h"

namespace runnel::internal {

// The object that each node keeps for the life of its session, such as a user's OpKernel or a
// random stream. Thread-safe.
class NodeStates {
 public:
  // `make` is called on first use, and again after it has failed.
  absl::StatusOr<std::shared_ptr<void>> Get(
      const std::string& node, absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make);

 private:
  ForkSafe<std::timed_mutex> mutex_;
  HashMap<std::string, std::shared_ptr<void>> states_;
};

}  // namespace runnel::internal
