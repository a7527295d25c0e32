#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runnel/executor/object_pool.h"
#include "runnel/executor/plan_runner.h"
#include "runnel/executor/recent_cache.h"
#include "runnel/executor/runtime.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// The part of a graph that one list of feeds, fetches and targets needs, with a plan for each set
// of feed shapes that it has met lately.
class Program {
 public:
  // The type and shape that a feed must have.
  struct FeedRule {
    std::string name;
    DataType type = DT_INVALID;  // Any, if invalid.
    PartialShape shape;
  };

  // The first half of preparing, and all that reads `graph`.
  static absl::StatusOr<std::shared_ptr<Program>> Extract(std::shared_ptr<Runtime> runtime,
                                                          const Graph& graph,
                                                          absl::Span<const Endpoint> feeds,
                                                          absl::Span<const Endpoint> fetches,
                                                          absl::Span<Node* const> targets);
  Program(std::shared_ptr<Runtime> runtime, std::vector<FeedRule> feeds, Subgraph subgraph);
  ~Program();

  // The second half: plans if the feeds' shapes are fixed, and otherwise does what all plans share.
  absl::Status Compile();

  // See Callable::Run.
  absl::Status Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                   const RunOptions& options, Profile* profile) const;

  // The plan that a run with these feeds would use.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(absl::Span<const Tensor> feeds) const;

  // Frees what is kept from one run for the next: arenas, and plans that can be made again.
  void FreeIdleMemory() const;

 private:
  struct RunState {
    PlanRunner runner;
    std::unique_ptr<Team> team;
    std::vector<Tensor> results;
  };

  // All that depends on the values of frozen variables. It has a subgraph, or its only plan.
  struct Compilation {
    Compilation();

    std::shared_ptr<std::atomic<bool>> is_stale;  // Null if the program has no variables.
    Subgraph subgraph;
    std::shared_ptr<const Plan> only_plan;
    mutable RecentCache<Plan> plans;
  };

  absl::StatusOr<std::shared_ptr<const Compilation>> Compile(
      Subgraph subgraph, std::shared_ptr<std::atomic<bool>> is_stale) const;
  // Compiles anew if a frozen variable has been written.
  absl::StatusOr<std::shared_ptr<const Compilation>> CurrentCompilation() const;
  absl::Status CheckFeeds(absl::Span<const Tensor> feeds) const;
  absl::StatusOr<std::shared_ptr<const Plan>> PlanOf(Subgraph subgraph,
                                                     const Compilation& compilation) const;
  absl::Status RunIn(RunState& state, absl::Span<const Tensor> feeds, RunControl& control) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::vector<FeedRule> feeds_;
  Subgraph source_;  // Once compiled, it is kept only if it has variables to freeze.

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Compilation> compilation_;
  mutable ObjectPool<RunState> states_;
};

}  // namespace runnel::internal
