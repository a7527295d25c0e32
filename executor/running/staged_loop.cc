#include "runnel/executor/running/staged_loop.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "runnel/base/memory_budget.h"
#include "runnel/executor/running/object_pool.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {
namespace {

using Stage = IndependentLoop::Stage;

// Enough iterations to make the hand-off between threads cheap, while what is kept for each still
// fits the second-level cache.
constexpr int64_t kMaxBatch = 1024;
// Bounds the work that is wasted if an early iteration's write fails.
constexpr double kMaxBatchBytes = 256 << 20;

std::vector<Feed> Describe(const Stage& stage, const std::vector<Feed>& feeds) {
  std::vector<Feed> described;
  for (const int source : stage.sources) {
    const DataType type = stage.body->feeds[described.size()]->output_type(0);
    described.push_back(source < std::ssize(feeds) ? feeds[source] : Feed{.type = type});
  }
  return described;
}

// It wraps round, as the body's addition would.
absl::Status SetCounter(DataType type, uint64_t value, Tensor& counter) {
  if (!TensorAccess::IsSoleOwner(counter)) {
    RUNNEL_RETURN_IF_ERROR(TensorAccess::Allocate(type, TensorShape(), counter));
  }
  if (type == DT_INT32) {
    *static_cast<int32_t*>(counter.data()) = static_cast<int32_t>(value);
  } else {
    *static_cast<int64_t*>(counter.data()) = static_cast<int64_t>(value);
  }
  return absl::OkStatus();
}

// Where one thread runs one stage.
struct Desk {
  void Clear() {
    feeds.clear();
    results.clear();
  }
  absl::Status Run(RunContext& context) {
    results.clear();
    return runner.Run(feeds, results, context);
  }

  PlanRunner runner;
  std::vector<Tensor> feeds;
  std::vector<Tensor> results;
  std::unique_ptr<Team> team;
};

struct Memory final : RegionStep::State {
  Desk reader, writer, selector;
  ObjectPool<Desk> workers;
  std::vector<Tensor> values;                      // Those that are not feeds, by iteration.
  std::vector<std::shared_ptr<const Plan>> plans;  // Of the work, by iteration.
};

}  // namespace

// One run of the loop.
class StagedLoop::Batches {
 public:
  Batches(const StagedLoop& owner, absl::Span<Tensor> feeds, Memory& memory, RunContext& context)
      : owner_(owner),
        loop_(owner.loop_),
        feeds_(feeds),
        memory_(memory),
        context_(context),
        num_reads_(loop_.read.num_results()),
        width_(num_reads_ + loop_.work.num_results()),
        roles_(feeds.size()) {
    for (const auto& [feed, step] : loop_.counters) {
      const DataType type = feeds[feed].dtype();
      roles_[feed] = {.counter_type = type, .step = static_cast<uint64_t>(step)};
      roles_[feed].start =
          type == DT_INT32 ? feeds[feed].scalar<int32_t>()() : feeds[feed].scalar<int64_t>()();
    }
    for (const int feed : loop_.collectors) roles_[feed].collects = true;
  }

  ~Batches() {
    for (Desk* desk : {&memory_.reader, &memory_.writer, &memory_.selector}) desk->Clear();
    memory_.values.clear();
    memory_.plans.clear();
    if (!MemoryBudget::Current()) return;
    memory_.workers.ForEachIdle([](Desk& desk) { desk.runner.UnbindIfLarge(); });
  }

  absl::Status Run(Condition goes_on) {
    while (!has_ended_) {
      const absl::Status counting = Count(goes_on);
      Work();
      for (int64_t i = 0; i < std::min(size(), first_failed_.load()); ++i) {
        RUNNEL_RETURN_IF_ERROR(Write(i));
      }
      RUNNEL_RETURN_IF_ERROR(failure_);
      RUNNEL_RETURN_IF_ERROR(counting);
      done_ += size();
      memory_.values.clear();
      memory_.plans.clear();
    }
    return absl::OkStatus();
  }

 private:
  // Of a feed.
  struct Role {
    DataType counter_type = DT_INVALID;
    uint64_t start = 0;
    uint64_t step = 0;
    bool collects = false;
  };

  int64_t size() const { return std::ssize(memory_.plans); }
  Tensor* values(int64_t iteration) const { return memory_.values.data() + iteration * width_; }

  absl::Status SetCounterAt(int feed, int64_t iteration, Tensor& counter) const {
    const Role& role = roles_[feed];
    return SetCounter(role.counter_type, role.start + role.step * (done_ + iteration), counter);
  }

  absl::Status Load(const Stage& stage, int64_t iteration, Desk& desk) const {
    const bool is_fresh = desk.feeds.empty();
    desk.feeds.resize(stage.sources.size());
    for (size_t i = 0; i < stage.sources.size(); ++i) {
      const int source = stage.sources[i];
      if (source >= std::ssize(feeds_)) {
        desk.feeds[i] = values(iteration)[source - feeds_.size()];
      } else if (roles_[source].counter_type != DT_INVALID) {
        RUNNEL_RETURN_IF_ERROR(SetCounterAt(source, iteration, desk.feeds[i]));
      } else if (is_fresh || roles_[source].collects) {
        desk.feeds[i] = feeds_[source];
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunInOrder(const Stage& stage, const NestedPlans& plans, int64_t iteration,
                          Desk& desk) {
    RUNNEL_RETURN_IF_ERROR(Load(stage, iteration, desk));
    RUNNEL_RETURN_IF_ERROR(plans.Bind(desk.feeds, desk.runner, context_));
    return desk.Run(context_);
  }

  // Fills the batch. Plans are chosen here, since the choice depends on the shapes met before.
  absl::Status Count(Condition goes_on) {
    for (int64_t limit = kMaxBatch; size() < limit;) {
      const int64_t next = size();
      for (const auto& [feed, step] : loop_.counters) {
        RUNNEL_RETURN_IF_ERROR(SetCounterAt(feed, next, feeds_[feed]));
      }
      RUNNEL_ASSIGN_OR_RETURN(const bool is_true, goes_on());
      if ((has_ended_ = !is_true)) break;
      memory_.values.resize((next + 1) * width_);
      if (num_reads_ > 0) {
        RUNNEL_RETURN_IF_ERROR(RunInOrder(loop_.read, owner_.read_, next, memory_.reader));
        std::ranges::move(memory_.reader.results, values(next));
      }
      if (num_reads_ > 0 || !plan_) {
        RUNNEL_RETURN_IF_ERROR(Load(loop_.work, next, memory_.selector));
        RUNNEL_RETURN_IF_ERROR(owner_.work_.Select(memory_.selector.feeds, plan_, context_));
      }
      memory_.plans.push_back(plan_);
      if (next == 0) limit = BatchLimit();
    }
    return absl::OkStatus();
  }

  int64_t BatchLimit() const {
    double bytes = 1;
    for (const TensorSource& result : plan_->fetches) {
      bytes +=
          std::max<double>(result.part.shape.num_elements(), 0) * ElementBytes(result.part.type);
    }
    return std::min<double>(std::max<double>(kMaxBatchBytes / bytes, context_.num_threads()),
                            kMaxBatch);
  }

  // Has the iterations write their results into the rows of one tensor. That takes one allocation,
  // and stacking the rows copies nothing.
  void MakeRows() {
    const Plan& plan = *memory_.plans[0];
    if (std::ranges::count(memory_.plans, memory_.plans[0]) < size()) return;
    for (size_t i = 0; i < plan.fetches.size(); ++i) {
      const auto& [type, shape] = plan.fetches[i].part;
      if (!plan.fetches[i].is_last_use || !IsPlain(type) || !shape.IsFullyDefined()) continue;
      const absl::StatusOr<Tensor> all =
          Tensor::Allocate(type, TensorShape(Concatenate({size()}, shape)));
      const size_t row_bytes = shape.num_elements() * ElementBytes(type);
      for (int64_t row = 0; all.ok() && row < size(); ++row) {
        values(row)[num_reads_ + i] = TensorAccess::Alias(*all, row * row_bytes, type, shape);
      }
    }
  }

  // Whether it beats taking the iterations in order, with their kernels sharing the threads.
  bool SideBySidePays() const {
    const int threads = context_.num_threads();
    const MemoryBudget* const budget = MemoryBudget::Current();
    const auto must_keep_order = [&](const auto& plan) {
      constexpr size_t kAffordableShare = 16;
      return plan->has_varying_bodies ||
             (budget && plan->arena_bytes > budget->limit() / kAffordableShare / threads);
    };
    if (threads == 1 || size() == 1 || std::ranges::any_of(memory_.plans, must_keep_order)) {
      return false;
    }
    // The estimates know little of regions and of unknown shapes.
    if (size() < threads && plan_->num_regions + plan_->num_variants > 0) return false;
    // Threads that share a kernel wait for each other, and fetch data from each other's caches.
    constexpr double kSharingLoss = 1.15;
    const int64_t rounds = (size() + threads - 1) / threads;
    return rounds * plan_->nanoseconds < kSharingLoss * size() * plan_->shared_nanoseconds;
  }

  void Work() {
    if (size() == 0) return;
    MakeRows();
    if (!SideBySidePays()) return WorkOn(0, size(), false);
    context_.set_origin(nullptr);
    // Pieces may come in any order, so only their sizes are used. Iterations that never end could
    // otherwise take every thread before an earlier one, which fails, has begun.
    std::atomic<int64_t> taken = 0;
    context_.ParallelFor(size(), plan_->nanoseconds, [&](int64_t begin, int64_t end) {
      const int64_t first = taken.fetch_add(end - begin, std::memory_order_relaxed);
      WorkOn(first, first + end - begin, true);
    });
  }

  void WorkOn(int64_t begin, int64_t end, bool is_beside_others) {
    std::unique_ptr<Desk> desk = memory_.workers.Take();
    for (int64_t i = begin; i < end && i < first_failed_.load(std::memory_order_relaxed); ++i) {
      RunContext alone(context_.control(), desk->team, {&first_failed_, i});
      absl::Status status = WorkOn(i, *desk, is_beside_others ? alone : context_);
      if (status.ok()) continue;
      const std::lock_guard lock(mutex_);
      if (i > first_failed_) continue;
      first_failed_ = i;
      failure_ = std::move(status);
    }
    desk->Clear();
    memory_.workers.Return(std::move(desk));
  }

  absl::Status WorkOn(int64_t iteration, Desk& desk, RunContext& context) const {
    RUNNEL_RETURN_IF_ERROR(Load(loop_.work, iteration, desk));
    const std::shared_ptr<const Plan>& plan = memory_.plans[iteration];
    if (desk.runner.plan() != plan.get()) RUNNEL_RETURN_IF_ERROR(desk.runner.Bind(plan));
    Tensor* const results = values(iteration) + num_reads_;
    for (size_t i = 0; i < plan->fetches.size(); ++i) {
      if (results[i].IsInitialized()) desk.runner.Offer(i, std::move(results[i]));
    }
    RUNNEL_RETURN_IF_ERROR(desk.Run(context));
    std::ranges::move(desk.results, results);
    return absl::OkStatus();
  }

  absl::Status Write(int64_t iteration) {
    RUNNEL_RETURN_IF_ERROR(RunInOrder(loop_.write, owner_.write_, iteration, memory_.writer));
    for (size_t i = 0; i < loop_.collectors.size(); ++i) {
      feeds_[loop_.collectors[i]] = std::move(memory_.writer.results[i]);
    }
    return absl::OkStatus();
  }

  const StagedLoop& owner_;
  const IndependentLoop& loop_;
  const absl::Span<Tensor> feeds_;
  Memory& memory_;
  RunContext& context_;
  const int num_reads_;
  const int width_;
  absl::InlinedVector<Role, 8> roles_;
  std::shared_ptr<const Plan> plan_;  // Of the latest iteration's work.
  int64_t done_ = 0;                  // The iterations before this batch.
  bool has_ended_ = false;

  std::mutex mutex_;  // For writing these two.
  std::atomic<int64_t> first_failed_ = kMaxBatch;
  absl::Status failure_;
};

StagedLoop::StagedLoop(IndependentLoop loop, const std::vector<Feed>& feeds,
                       const PlanOptions& options)
    : loop_(std::move(loop)),
      read_(loop_.read.body, Describe(loop_.read, feeds), options),
      work_(loop_.work.body, Describe(loop_.work, feeds), options),
      write_(loop_.write.body, Describe(loop_.write, feeds), options) {}

bool StagedLoop::Suits(absl::Span<const Tensor> feeds) const {
  for (const int read : loop_.read_arrays) {
    for (const int written : loop_.written_arrays) {
      if (ObjectOf(feeds[read]) == ObjectOf(feeds[written])) return false;
    }
  }
  return std::ranges::all_of(loop_.counters,
                             [&](const auto& counter) { return feeds[counter.feed].dims() == 0; });
}

absl::Status StagedLoop::Run(absl::Span<Tensor> feeds, Condition goes_on,
                             std::unique_ptr<RegionStep::State>& state, RunContext& context) const {
  if (!state) state = std::make_unique<Memory>();
  return Batches(*this, feeds, static_cast<Memory&>(*state), context).Run(goes_on);
}

}  // namespace runnel::internal
