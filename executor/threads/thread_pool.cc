#include "runnel/executor/threads/thread_pool.h"

#include <algorithm>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "runnel/base/cgroup.h"
#include "runnel/executor/threads/affinity.h"
#include "runnel/executor/threads/plain_workers.h"
#include "runnel/executor/threads/tbb_workers.h"

namespace runnel::internal {
namespace {

// Each place for a caller is one more at which idle threads look for tasks.
constexpr int kThreadsPerCaller = 4;

std::atomic<uint32_t> demand = 0;

int ThreadCount(const SessionOptions& options) {
  if (options.num_threads == 1) return 1;
  if (options.arena.get()) return std::min(AllowedThreads(1), ArenaSize(options.arena.get()));
  const int cpus = Affinity::OfCaller().count();
  const int wanted = options.num_threads > 0 ? options.num_threads : CpusWithinQuota(cpus);
  return std::min(wanted, AllowedThreads(std::min(wanted, cpus)));
}

}  // namespace

ThreadPool::ThreadPool(const SessionOptions& options)
    : num_threads_(ThreadCount(options)),
      max_callers_(options.arena.get() ? 1 : std::max(num_threads_ / kThreadsPerCaller, 1)),
      has_borrowed_(options.arena.get() != nullptr) {
  if (has_borrowed_) workers_ = BorrowTbbWorkers(options.arena.get(), num_threads_).release();
}

ThreadPool::~ThreadPool() {
  if (Workers* const present = workers(); present && present->Finish()) delete present;
}

Workers* ThreadPool::workers() const {
  Workers* const latest = workers_.load(std::memory_order_acquire);
  return latest && !latest->is_inherited() ? latest : nullptr;
}

bool ThreadPool::is_inside() const {
  const Workers* const present = workers();
  return present && present->is_inside();
}

void ThreadPool::Execute(absl::FunctionRef<void()> work) const { workers()->Execute(work); }

bool ThreadPool::TryExecute(absl::FunctionRef<void()> work) const {
  if (!CanSpawn()) return false;
  if (is_inside()) return Execute(work), true;
  std::atomic<int>& callers = workers()->callers;
  const absl::Cleanup leave = [&] { callers.fetch_sub(1, std::memory_order_relaxed); };
  if (callers.fetch_add(1, std::memory_order_relaxed) >= max_callers_) return false;
  Execute(work);
  return true;
}

bool ThreadPool::CanSpawn() const {
  if (num_threads_ == 1 || (is_borrowed() && !is_inside())) return false;
  const Workers* const present = workers();
  return (present && present->stage == Workers::kStarted) || Start();
}

bool ThreadPool::Start() const try {
  const std::lock_guard lock(starting_);
  if (!workers()) {
    workers_ = (TbbCanServe(num_threads_) ? MakeTbbWorkers(num_threads_, max_callers_)
                                          : MakePlainWorkers(num_threads_))
                   .release();
  }
  Workers& present = *workers();
  if (present.stage == Workers::kUnstarted && present.Start()) present.stage = Workers::kStarted;
  return present.stage == Workers::kStarted;
} catch (const std::bad_alloc&) {
  return false;
}

void ThreadPool::Spawn(Task task, void* context, int index) const {
  workers()->Spawn(task, context, index);
  // Increments may be lost, since only a change matters.
  demand.store(Demand() + 1, std::memory_order_relaxed);
}

uint32_t ThreadPool::Demand() { return demand.load(std::memory_order_relaxed); }

int ThreadPool::CurrentThread() const {
  const Workers* const present = num_threads_ > 1 ? workers() : nullptr;
  return present ? present->CurrentThread() : 0;
}

}  // namespace runnel::internal
