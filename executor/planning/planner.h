#pragma once

#include "runnel/executor/planning/plan.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// How a session makes its plans, nested ones too.
struct PlanOptions {
  bool optimize = true;
  SessionState* session = nullptr;  // Must outlive the plans.
  std::shared_ptr<Holdings> holdings;
  bool allows_bfloat16 = false;
  // The feeds that a run may take away and write, as a loop's body may its variables. Sorted.
  std::vector<int> spent_feeds;
};

// Rewrites and compiles a subgraph, for the threads of `environment`. Where a feed's shape is not
// fully known, the plan serves any that fits. It keeps only the constants that its kernels read.
// If the calling thread's InterruptScope says to stop, this fails or throws an Interruption.
absl::StatusOr<Plan> MakePlan(Subgraph subgraph, const PlanOptions& options,
                              RunEnvironment& environment);

}  // namespace runnel::internal
