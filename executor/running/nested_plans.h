#pragma once

#include <memory>
#include <vector>

#include "runnel/base/fork_gate.h"
#include "runnel/executor/planning/planner.h"
#include "runnel/executor/running/plan_runner.h"

namespace runnel::internal {

// The plans of one body of a branch or loop. They are made when a run reaches the body, so one that
// is never reached costs nothing, and a fault in it fails only the runs that reach it. Thread-safe.
class NestedPlans {
 public:
  // `feeds` tells what is known for every run: types, constants, and the contents of handles.
  NestedPlans(std::shared_ptr<const Subgraph> body, std::vector<Feed> feeds, PlanOptions options);

  // Gives `runner` a plan that fits `feeds`, unless it has one.
  absl::Status Bind(absl::Span<const Tensor> feeds, PlanRunner& runner, RunContext& context) const;
  // The same for a plan that no runner has yet.
  absl::Status Select(absl::Span<const Tensor> feeds, std::shared_ptr<const Plan>& plan,
                      RunContext& context) const;

 private:
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(absl::Span<const Tensor> feeds,
                                                      RunContext& context) const;
  absl::StatusOr<std::shared_ptr<const Plan>> Make(const std::vector<Feed>& feeds,
                                                   RunContext& context) const;

  const std::shared_ptr<const Subgraph> body_;
  const std::vector<Feed> feeds_;
  const PlanOptions options_;

  mutable Mutex mutex_;
  mutable std::vector<std::shared_ptr<const Plan>> exact_;  // Each for one set of shapes.
  mutable std::shared_ptr<const Plan> general_;             // For all the other shapes met so far.
};

}  // namespace runnel::internal
