#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runnel/executor/cache_trim.h"
#include "runnel/executor/planning/baking_ledger.h"
#include "runnel/executor/recent_cache.h"
#include "runnel/executor/running/object_pool.h"
#include "runnel/executor/running/plan_runner.h"
#include "runnel/executor/runtime.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// The part of a graph that one list of feeds, fetches and targets needs, with a plan for each set
// of feed shapes that it has met lately.
class Program : public std::enable_shared_from_this<Program> {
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
  Program(std::shared_ptr<Runtime> runtime, std::vector<FeedRule> feeds, Subgraph subgraph,
          Footprint weights);
  ~Program();

  // The second half: plans if the feeds' shapes are fixed, and otherwise does what all plans share.
  absl::Status Compile(const RunOptions& options = {});

  // See Callable::Run.
  absl::Status Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                   const RunOptions& options, Profile* profile) const;

  // See Callable::WarmUp.
  absl::Status WarmUp(absl::Span<const TensorShape> shapes, const RunOptions& options) const;

  // The plan that a run with these feeds would use.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(absl::Span<const Tensor> feeds,
                                                      const RunOptions& options = {}) const;

  // Frees what is kept from one run for the next: arenas, and plans that can be made again.
  void FreeIdleMemory() const;
  // Adds all that the program keeps, which must outlive `inventory`. `drop` drops the program
  // itself.
  void ListCached(size_t age, std::function<void()> drop, CacheInventory& inventory) const;

 private:
  struct RunState {
    PlanRunner runner;
    std::unique_ptr<Team> team;
    std::vector<Tensor> results;
    std::shared_ptr<BakingLedger> ledger;  // Of the plan's compilation.
    size_t arena_bytes = 0;                // The most that a plan has asked of `runner`.

    void Unbind() { runner = PlanRunner(), arena_bytes = 0; }
  };

  // All that depends on the values of baked variables. It has a subgraph, or its only plan.
  struct Compilation {
    bool IsStale() const { return ledger && *ledger->stale(); }

    std::shared_ptr<BakingLedger> ledger;  // Null if the program has no variables.
    Subgraph subgraph;
    Subgraph unfused;  // For errors, which must name the nodes that the user wrote.
    std::shared_ptr<const Plan> only_plan;
    mutable RecentCache<Plan> plans;
    Footprint footprint;  // Of the subgraphs.
    Footprint variables;  // The baked values.
  };

  // These four are called within WatchPlanning(options).
  absl::StatusOr<std::shared_ptr<const Compilation>> Compile(
      Subgraph subgraph, std::shared_ptr<Compilation> compilation, const RunOptions& options) const;
  // Compiles anew if a baked variable has been written.
  absl::StatusOr<std::shared_ptr<const Compilation>> CurrentCompilation(
      const RunOptions& options) const;
  absl::StatusOr<std::shared_ptr<const Plan>> PlanOf(Subgraph subgraph,
                                                     const Compilation& compilation,
                                                     const RunOptions& options) const;

  absl::StatusOr<std::shared_ptr<const Plan>> FindPlan(const Compilation& compilation,
                                                       absl::Span<const TensorType> feeds,
                                                       const RunOptions& options) const;

  using FeedTypes = absl::InlinedVector<TensorType, 4>;
  absl::StatusOr<FeedTypes> TypesOf(absl::Span<const Tensor> feeds) const;
  absl::Status CheckCount(size_t num_feeds) const;
  absl::Status CheckFeeds(absl::Span<const TensorType> feeds) const;
  absl::Status Bind(RunState& state, absl::Span<const TensorType> feeds,
                    const RunOptions& options) const;
  // Empties `spent`, the caller's last results, unless that is null.
  absl::Status RunIn(RunState& state, absl::Span<const Tensor> feeds, std::vector<Tensor>* spent,
                     RunControl& control) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::vector<FeedRule> feeds_;
  Subgraph source_;  // Once compiled, it is kept only if it has variables to bake.
  const std::shared_ptr<const Footprint> weights_;  // Those that the graph holds too.

  mutable Mutex mutex_;
  mutable std::shared_ptr<const Compilation> compilation_;
  mutable ObjectPool<RunState> states_;
};

}  // namespace runnel::internal
