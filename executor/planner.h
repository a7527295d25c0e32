#pragma once

#include "runnel/executor/plan.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// Compiles a subgraph whose feeds have known shapes, for the threads of `environment`. The plan
// needs `cache` but not `subgraph`, and keeps only the constants that its kernels still read.
absl::StatusOr<Plan> MakePlan(const Subgraph& subgraph, KernelCache& cache,
                              RunEnvironment& environment);

}  // namespace runnel::internal
