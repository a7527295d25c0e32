#include "runnel/executor/program.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/base/heap.h"
#include "runnel/base/interruption.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/planning/baked_variables.h"
#include "runnel/executor/planning/planner.h"
#include "runnel/executor/planning/subgraph_footprint.h"
#include "runnel/graph/placeholder.h"
#include "runnel/ops/kernel/cache_key.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// This keeps a thousand plans of a small graph, and a few of a very large one. Runtime::TrimCaches
// bounds the constants that they hold.
constexpr size_t kPlanCacheSteps = 1 << 16;
constexpr size_t kMinPlanSteps = 64;
constexpr size_t kMinPlansCached = 4;
// Results and temporaries up to this size reuse the last run's pages. Larger ones get huge pages,
// whose faults cost little.
constexpr size_t kRunHeapBytes = 4 * kHugePage;

// A node whose op is unknown does not say what it gives, but its readers say what they take.
DataType TypeThatReadersTake(const Graph& graph, const Endpoint& output) {
  for (const Node* reader : graph.nodes()) {
    const auto found = std::ranges::find(reader->inputs(), output);
    if (found == reader->inputs().end() || reader->num_outputs() == 0) continue;
    int64_t index = found - reader->inputs().begin();
    for (const ArgSchema& arg : reader->schema().inputs) {
      const int64_t length = ArgLength(arg, reader->attrs());
      if (index < length) return ArgType(arg, reader->attrs(), index);
      index -= length;
    }
  }
  return DT_INVALID;
}

Program::FeedRule RuleFor(const Graph& graph, const Endpoint& fed) {
  Program::FeedRule rule{.name = fed.name(), .type = fed.type()};
  if (rule.type == DT_INVALID) {
    rule.type = TypeThatReadersTake(graph, fed);
  } else {
    rule.shape = ShapeToFeed(fed);
  }
  return rule;
}

bool Fits(const Plan& plan, absl::Span<const Tensor> feeds) {
  if (plan.is_stale && *plan.is_stale) return false;
  return std::ranges::equal(plan.feeds, feeds, [](const TensorType& planned, const Tensor& feed) {
    return feed.IsInitialized() && feed.dtype() == planned.type && feed.shape() == planned.shape;
  });
}

absl::Status MakeIndependent(std::vector<Tensor>& results) {
  for (Tensor& result : results) {
    if (!TensorAccess::IsSoleOwner(result)) {
      RUNNEL_ASSIGN_OR_RETURN(result, result.DeepCopy());
    }
    TensorAccess::allocation(result)->LeaveBudget();
  }
  return absl::OkStatus();
}

// Allocating and freeing a result is a fifth of the time of a tiny run. A large one would be held
// from the run's start for no such gain.
void RecycleSmall(std::vector<Tensor>& spent, PlanRunner& runner) {
  constexpr size_t kSmallBytes = 4096;
  for (size_t i = 0; i < std::min(spent.size(), runner.plan()->fetches.size()); ++i) {
    const Allocation* const allocation = TensorAccess::allocation(spent[i]);
    // Caches take an allocation's id to stand for its contents.
    if (allocation && allocation->bytes <= kSmallBytes && allocation->id == 0) {
      runner.Recycle(i, spent[i]);
    }
  }
}

bool LiesWithin(absl::Span<const Tensor> feeds, const std::vector<Tensor>& tensors) {
  return !std::less()(feeds.data(), tensors.data()) &&
         std::less()(feeds.data(), tensors.data() + tensors.size());
}

}  // namespace

absl::StatusOr<std::shared_ptr<Program>> Program::Extract(std::shared_ptr<Runtime> runtime,
                                                          const Graph& graph,
                                                          absl::Span<const Endpoint> feeds,
                                                          absl::Span<const Endpoint> fetches,
                                                          absl::Span<Node* const> targets) {
  std::vector<FeedRule> rules;
  std::vector<Feed> described;
  for (const Endpoint& feed : feeds) {
    const FeedRule& rule = rules.emplace_back(RuleFor(graph, feed));
    described.push_back({feed, rule.type, rule.shape});
  }
  RUNNEL_ASSIGN_OR_RETURN(
      Subgraph subgraph, ExtractSubgraph(graph, described, fetches, targets, Unfed::kTakesDefault));
  Footprint weights = WeightsFrom(graph, subgraph);
  auto program =
      std::make_shared<Program>(runtime, std::move(rules), std::move(subgraph), std::move(weights));
  runtime->Enrol(program.get());
  return program;
}

Program::Program(std::shared_ptr<Runtime> runtime, std::vector<FeedRule> feeds, Subgraph subgraph,
                 Footprint weights)
    : runtime_(std::move(runtime)),
      feeds_(std::move(feeds)),
      source_(std::move(subgraph)),
      weights_(std::make_shared<Footprint>(std::move(weights))) {}

Program::~Program() { runtime_->Withdraw(this); }

Program::Compilation::Compilation() : plans(kPlanCacheSteps) {}

absl::Status Program::Compile(const RunOptions& options) try {
  const InterruptScope watch = WatchPlanning(options);
  // A fed handle might be of any variable, and be written.
  const auto is_handle = [](const FeedRule& feed) { return feed.type == DT_RESOURCE; };
  if (runtime_->optimize && HasVariables(source_) && std::ranges::none_of(feeds_, is_handle)) {
    return CurrentCompilation(options).status();
  }
  RUNNEL_ASSIGN_OR_RETURN(auto compilation, Compile(std::exchange(source_, {}),
                                                    std::make_shared<Compilation>(), options));
  const std::lock_guard lock(mutex_);
  compilation_ = std::move(compilation);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();  // Within the budget's scope, so that it names the limit.
}

absl::StatusOr<std::shared_ptr<const Program::Compilation>> Program::Compile(
    Subgraph subgraph, std::shared_ptr<Compilation> compilation, const RunOptions& options) const {
  const auto is_fixed = [](const FeedRule& feed) { return feed.shape.IsFullyDefined(); };
  if (std::ranges::all_of(feeds_, is_fixed)) {
    RUNNEL_ASSIGN_OR_RETURN(compilation->only_plan,
                            PlanOf(std::move(subgraph), *compilation, options));
  } else {
    if (runtime_->optimize) OptimizeForAnyShape(subgraph);
    RUNNEL_RETURN_IF_ERROR(InterruptScope::Check());
    compilation->subgraph = std::move(subgraph);
  }
  AddSubgraph(source_, compilation->footprint);
  AddSubgraph(compilation->subgraph, compilation->footprint);
  runtime_->growth += Tally().Count({&compilation->footprint});
  return compilation;
}

absl::StatusOr<std::shared_ptr<const Program::Compilation>> Program::CurrentCompilation(
    const RunOptions& options) const {
  std::unique_lock lock(mutex_);
  if (compilation_ && !compilation_->IsStale()) return compilation_;
  lock.unlock();  // Compiling runs parallel loops.
  const auto next = std::make_shared<Compilation>();
  next->is_stale = std::make_shared<std::atomic<bool>>();
  const Subgraph baked = BakeVariables(source_, runtime_->state, [&](Variable& variable) {
    Tensor value = variable.Bake(next->is_stale);
    next->variables.Add(PieceOf(value));
    return value;
  });
  std::vector<Feed> feeds;
  for (const FeedRule& feed : feeds_) feeds.push_back({.type = feed.type, .shape = feed.shape});
  RUNNEL_ASSIGN_OR_RETURN(Subgraph subgraph, Specialize(baked, feeds));
  RUNNEL_ASSIGN_OR_RETURN(auto compilation, Compile(std::move(subgraph), next, options));
  lock.lock();
  return compilation_ = std::move(compilation);
}

absl::StatusOr<std::shared_ptr<const Plan>> Program::PlanOf(Subgraph subgraph,
                                                            const Compilation& compilation,
                                                            const RunOptions& options) const {
  RunControl control(runtime_->pool, options, nullptr);
  std::unique_ptr<Team> team;
  RunContext context(control, team);
  const PlanOptions how = {runtime_->optimize, &runtime_->state,
                           std::make_shared<Holdings>(runtime_->growth),
                           runtime_->precision == Precision::kBfloat16};
  RUNNEL_ASSIGN_OR_RETURN(Plan plan, MakePlan(std::move(subgraph), how, context));
  plan.is_stale = compilation.is_stale;
  return std::make_shared<const Plan>(std::move(plan));
}

absl::Status Program::CheckFeeds(absl::Span<const Tensor> feeds) const {
  if (feeds.size() != feeds_.size()) {
    return InvalidArgument("the callable takes ", feeds_.size(), " feeds, got ", feeds.size());
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    const auto& [name, type, shape] = feeds_[i];
    if (!feeds[i].IsInitialized()) {
      return InvalidArgument("the feed for \"", name, "\" is not initialised");
    }
    if (type != DT_INVALID && feeds[i].dtype() != type) {
      return InvalidArgument("the feed for \"", name, "\" must be ", type, ", got ",
                             feeds[i].dtype());
    }
    if (!shape.IsCompatibleWith(feeds[i].shape())) {
      return InvalidArgument("the feed for \"", name, "\" must have shape ", shape, ", got ",
                             feeds[i].shape());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Plan>> Program::PlanFor(absl::Span<const Tensor> feeds,
                                                             const RunOptions& options) const {
  const InterruptScope watch = WatchPlanning(options);
  RUNNEL_RETURN_IF_ERROR(CheckFeeds(feeds));
  RUNNEL_ASSIGN_OR_RETURN(const auto compilation, CurrentCompilation(options));
  if (compilation->only_plan) return compilation->only_plan;
  std::string key;
  for (const Tensor& feed : feeds) {
    AppendToKey(feed.dtype(), key);
    AppendShapeToKey(feed.shape(), key);
  }
  if (std::shared_ptr<const Plan> plan = compilation->plans.Find(key)) return plan;

  std::vector<Feed> described;
  for (const Tensor& feed : feeds)
    described.push_back({.type = feed.dtype(), .shape = feed.shape()});
  RUNNEL_ASSIGN_OR_RETURN(Subgraph specialised, Specialize(compilation->subgraph, described));
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan,
                          PlanOf(std::move(specialised), *compilation, options));
  compilation->plans.Insert(
      std::move(key), plan,
      std::clamp(plan->steps.size(), kMinPlanSteps, kPlanCacheSteps / kMinPlansCached));
  return plan;
}

absl::Status Program::Bind(RunState& state, absl::Span<const Tensor> feeds,
                           const RunOptions& options) const {
  state.runner.UnbindIfLarge();
  if (!state.runner.plan()) state.Unbind();
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, PlanFor(feeds, options));
  RUNNEL_RETURN_IF_ERROR(state.runner.Bind(plan));
  KeepFreedMemory(kRunHeapBytes);
  if (plan->arena_bytes > state.arena_bytes) {
    runtime_->growth += plan->arena_bytes - std::exchange(state.arena_bytes, plan->arena_bytes);
  }
  return absl::OkStatus();
}

absl::Status Program::RunIn(RunState& state, absl::Span<const Tensor> feeds,
                            std::vector<Tensor>* spent, RunControl& control) const {
  return Guarded([&]() -> absl::Status {
    const bool is_bound = state.runner.plan() && Fits(*state.runner.plan(), feeds);
    // Results have left the budget, so under one they are not taken back.
    if (spent && is_bound && !runtime_->budget) RecycleSmall(*spent, state.runner);
    // Freeing the others first lets the new ones take their memory, which is in the cache.
    if (spent) spent->clear();
    if (!is_bound) RUNNEL_RETURN_IF_ERROR(Bind(state, feeds, control.options()));
    if (control.is_interruptible()) RUNNEL_RETURN_IF_ERROR(control.CheckInterrupt());
    RunContext context(control, state.team);
    RUNNEL_RETURN_IF_ERROR(state.runner.Run(feeds, state.results, context));
    if (!control.is_interruptible()) return MakeIndependent(state.results);
    const InterruptScope watch([&control] { return control.CheckInterrupt(); });
    RUNNEL_RETURN_IF_ERROR(MakeIndependent(state.results));
    return control.CheckInterrupt();
  });
}

absl::Status Program::Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                          const RunOptions& options, Profile* profile) const try {
  std::vector<Tensor>* const spent = outputs && !LiesWithin(feeds, *outputs) ? outputs : nullptr;
  const int64_t start_ns = profile ? RunControl::NowNanoseconds() : 0;
  RunControl control(runtime_->pool, options, profile);
  std::unique_ptr<RunState> state = states_.Take();
  absl::Status status;
  const auto run = [&] {
    const MemoryBudget::Scope scope(runtime_->budget.get());
    status = RunIn(*state, feeds, spent, control);
  };
  runtime_->pool.is_borrowed() ? runtime_->pool.Execute(run) : run();
  if (!status.ok()) state->results.clear();
  if (outputs) outputs->swap(state->results);
  state->results.clear();
  states_.Return(std::move(state));
  runtime_->TrimCachesIfGrown();
  if (profile) {
    ++profile->runs;
    profile->wall_ns += RunControl::NowNanoseconds() - start_ns;
  }
  return status;
} catch (...) {
  if (outputs) outputs->clear();
  return CaughtException();
}

}  // namespace runnel::internal
