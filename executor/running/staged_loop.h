#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/executor/running/nested_plans.h"
#include "runnel/graph/lowering/independent_loop.h"

namespace runnel::internal {

// Runs an IndependentLoop, a batch of iterations at a time: it counts and reads for each in order,
// shares their work among the threads, and writes for each in order. The stages and their plans are
// the same at any thread count, and so are the results and the first error. Thread-safe.
class StagedLoop {
 public:
  // The loop's condition, on the present feeds.
  using Condition = absl::FunctionRef<absl::StatusOr<bool>()>;

  StagedLoop(IndependentLoop loop, const std::vector<Feed>& feeds, const PlanOptions& options);

  // Whether the loop is independent with these feeds: no array is both read and written, and the
  // counters are scalars.
  bool Suits(absl::Span<const Tensor> feeds) const;

  // Leaves the variables' last values in `feeds`. `state` is as for RegionStep::Run.
  absl::Status Run(absl::Span<Tensor> feeds, Condition goes_on,
                   std::unique_ptr<RegionStep::State>& state, RunContext& context) const;

 private:
  class Batches;

  const IndependentLoop loop_;
  const NestedPlans read_, work_, write_;
};

}  // namespace runnel::internal
