#include "runnel/executor/program.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/base/heap.h"
#include "runnel/base/interruption.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/planning/baked_variables.h"
#include "runnel/executor/planning/planner.h"
#include "runnel/executor/planning/subgraph_footprint.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/placeholder.h"
#include "runnel/ops/kernel/cache_key.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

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
    if (runtime_->optimize) {
      SimplifyForAnyShape(subgraph);
      compilation->unfused = CopySketch(subgraph);
      FuseForAnyShape(subgraph, runtime_->precision == Precision::kBfloat16);
    }
    RUNNEL_RETURN_IF_ERROR(InterruptScope::Check());
    compilation->subgraph = std::move(subgraph);
  }
  compilation->footprint.own_bytes += sizeof(Program);
  AddSubgraph(compilation->unfused, compilation->footprint);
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
  next->ledger = std::make_shared<BakingLedger>();
  // Products that may round pack their weights in another way.
  const bool packs = runtime_->precision == Precision::kFloat32;
  const Subgraph baked =
      BakeVariables(source_, runtime_->state, [&](Variable& variable, const MatrixForm* form) {
        BakedValue value =
            next->ledger->Bake(variable, packs ? form : nullptr, *runtime_->state.weights);
        next->variables.Add(PieceOf(value.packed ? value.packed->packed() : value.plain));
        return value;
      });
  next->ledger->Open(baked.graph->num_nodes());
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
  if (compilation.ledger) plan.is_stale = compilation.ledger->stale();
  return std::make_shared<const Plan>(std::move(plan));
}

absl::Status Program::CheckCount(size_t num_feeds) const {
  if (num_feeds == feeds_.size()) return absl::OkStatus();
  return InvalidArgument("the callable takes ", feeds_.size(), " feeds, got ", num_feeds);
}

absl::StatusOr<Program::FeedTypes> Program::TypesOf(absl::Span<const Tensor> feeds) const {
  RUNNEL_RETURN_IF_ERROR(CheckCount(feeds.size()));
  FeedTypes types;
  for (const Tensor& feed : feeds) {
    if (!feed.IsInitialized()) {
      return InvalidArgument("the feed for \"", feeds_[types.size()].name, "\" is not initialised");
    }
    types.push_back({feed.dtype(), feed.shape()});
  }
  return types;
}

absl::Status Program::CheckFeeds(absl::Span<const TensorType> feeds) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const auto& [name, type, shape] = feeds_[i];
    if (type != DT_INVALID && feeds[i].type != type) {
      return InvalidArgument("the feed for \"", name, "\" must be ", type, ", got ", feeds[i].type);
    }
    if (!shape.IsCompatibleWith(feeds[i].shape)) {
      return InvalidArgument("the feed for \"", name, "\" must have shape ", shape, ", got ",
                             feeds[i].shape);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Plan>> Program::FindPlan(const Compilation& compilation,
                                                              absl::Span<const TensorType> feeds,
                                                              const RunOptions& options) const {
  if (compilation.only_plan) return compilation.only_plan;
  std::string key;
  for (const auto& [type, shape] : feeds) {
    AppendToKey(type, key);
    AppendShapeToKey(shape, key);
  }
  if (std::shared_ptr<const Plan> plan = compilation.plans.Find(key)) return plan;

  std::vector<Feed> described;
  for (const auto& [type, shape] : feeds) described.push_back({.type = type, .shape = shape});
  absl::StatusOr<Subgraph> specialised = Specialize(compilation.subgraph, described);
  if (!specialised.ok() && compilation.unfused.graph) {
    specialised = Specialize(compilation.unfused, described);
  }
  RUNNEL_RETURN_IF_ERROR(specialised.status());
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan,
                          PlanOf(*std::move(specialised), compilation, options));
  compilation.plans.Insert(std::move(key), plan);
  return plan;
}

absl::StatusOr<std::shared_ptr<const Plan>> Program::PlanFor(absl::Span<const Tensor> feeds,
                                                             const RunOptions& options) const {
  const InterruptScope watch = WatchPlanning(options);
  RUNNEL_ASSIGN_OR_RETURN(const FeedTypes types, TypesOf(feeds));
  RUNNEL_RETURN_IF_ERROR(CheckFeeds(types));
  RUNNEL_ASSIGN_OR_RETURN(const auto compilation, CurrentCompilation(options));
  return FindPlan(*compilation, types, options);
}

absl::Status Program::Bind(RunState& state, absl::Span<const TensorType> feeds,
                           const RunOptions& options) const {
  state.runner.UnbindIfLarge();
  if (!state.runner.plan()) state.Unbind();
  const InterruptScope watch = WatchPlanning(options);
  RUNNEL_RETURN_IF_ERROR(CheckFeeds(feeds));
  RUNNEL_ASSIGN_OR_RETURN(const auto compilation, CurrentCompilation(options));
  RUNNEL_ASSIGN_OR_RETURN(const auto plan, FindPlan(*compilation, feeds, options));
  RUNNEL_RETURN_IF_ERROR(state.runner.Bind(plan));
  state.ledger = compilation->ledger;
  KeepFreedMemory(kRunHeapBytes);
  if (plan->arena_bytes > state.arena_bytes) {
    runtime_->growth += plan->arena_bytes - std::exchange(state.arena_bytes, plan->arena_bytes);
  }
  return absl::OkStatus();
}

absl::Status Program::WarmUp(absl::Span<const TensorShape> shapes,
                             const RunOptions& options) const {
  return Guarded([&]() -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckCount(shapes.size()));
    FeedTypes feeds;
    for (const TensorShape& shape : shapes) {
      const FeedRule& rule = feeds_[feeds.size()];
      if (!shape.IsFullyDefined() || rule.type == DT_INVALID) {
        return InvalidArgument("to warm up, the type and every size of \"", rule.name,
                               "\" must be known, got ", rule.type, shape);
      }
      feeds.push_back({rule.type, shape});
    }
    std::unique_ptr<RunState> state = states_.Take();
    absl::Status status;
    runtime_->Enter([&] { status = Guarded([&] { return Bind(*state, feeds, options); }); });
    states_.Return(std::move(state));
    runtime_->TrimCachesIfGrown();
    return status;
  });
}

absl::Status Program::RunIn(RunState& state, absl::Span<const Tensor> feeds,
                            std::vector<Tensor>* spent, RunControl& control) const {
  return Guarded([&]() -> absl::Status {
    const bool is_bound = state.runner.plan() && Fits(*state.runner.plan(), feeds);
    // Results have left the budget, so under one they are not taken back.
    if (spent && is_bound && !runtime_->budget) RecycleSmall(*spent, state.runner);
    // Freeing the others first lets the new ones take their memory, which is in the cache.
    if (spent) spent->clear();
    if (!is_bound) {
      RUNNEL_ASSIGN_OR_RETURN(const FeedTypes types, TypesOf(feeds));
      RUNNEL_RETURN_IF_ERROR(Bind(state, types, control.options()));
    }
    if (control.is_interruptible()) RUNNEL_RETURN_IF_ERROR(control.CheckInterrupt());
    RunContext context(control, state.team);
    RUNNEL_RETURN_IF_ERROR(state.runner.Run(feeds, state.results, context));
    if (state.ledger) state.ledger->NoteRun(state.runner.plan()->nanoseconds);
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
  runtime_->Enter([&] { status = RunIn(*state, feeds, spent, control); });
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
