#include "runnel/executor/thread_pool.h"

#include <algorithm>
#include <atomic>

#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/task_arena.h"
#include "oneapi/tbb/task_group.h"

namespace runnel::internal {

namespace {

std::atomic<uint32_t> demand = 0;

}  // namespace

struct ThreadPool::OwnArena : tbb::task_arena {
  using task_arena::task_arena;
};

ThreadPool::ThreadPool(const SessionOptions& options) : borrowed_(options.arena.get()) {
  if (options.num_threads == 1) return;
  // Asking for more than the active limit would make oneTBB print a warning.
  size_t limit = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  if (borrowed_) {
    limit = std::min<size_t>(limit, static_cast<tbb::task_arena*>(borrowed_)->max_concurrency());
  } else if (options.num_threads > 0) {
    limit = std::min<size_t>(limit, options.num_threads);
  }
  num_threads_ = static_cast<int>(limit);
  if (!borrowed_ && num_threads_ > 1) own_ = std::make_unique<OwnArena>(num_threads_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::Execute(absl::FunctionRef<void()> work) const {
  tbb::task_arena* arena = own_ ? own_.get() : static_cast<tbb::task_arena*>(borrowed_);
  arena ? arena->execute(work) : work();
}

int ThreadPool::CurrentThread() const {
  return num_threads_ > 1 ? std::max(tbb::this_task_arena::current_thread_index(), 0) : 0;
}

struct TaskGroup::Group {
  // Isolated, so that cancelling some outer group of the caller's cannot skip our tasks.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::task_group tasks{context};
};

TaskGroup::TaskGroup() : group_(std::make_unique<Group>()) {}
TaskGroup::~TaskGroup() = default;

void TaskGroup::Spawn(void (*task)(void*, int), void* context, int index) {
  group_->tasks.run([=] { task(context, index); });
  // Increments may be lost, since only a change matters.
  demand.store(Demand() + 1, std::memory_order_relaxed);
}

uint32_t TaskGroup::Demand() { return demand.load(std::memory_order_relaxed); }

void TaskGroup::Wait() { group_->tasks.wait(); }

}  // namespace runnel::internal
