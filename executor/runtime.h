#pragma once

#include <atomic>
#include <memory>

#include "runnel/base/hash_tables.h"
#include "runnel/base/memory_budget.h"
#include "runnel/executor/recent_cache.h"
#include "runnel/executor/threads/thread_pool.h"
#include "runnel/ops/kernel/session_state.h"

namespace runnel::internal {

class Program;
using Programs = RecentCache<Program>;

// What the programs of one session share.
class Runtime {
  // The budget shares this, since a table that a caller has fetched can outlive the runtime.
  struct Roll {
    Mutex mutex;
    HashSet<const Program*> programs;
  };

  std::shared_ptr<MemoryBudget> MakeBudget(size_t limit) const;

  void TrimCaches() noexcept;

  const std::weak_ptr<Programs> cached_;
  const std::shared_ptr<Roll> roll_ = std::make_shared<Roll>();  // Made before `budget`.

 public:
  // `cached` is the session's cache of programs. Callables may keep others.
  explicit Runtime(const SessionOptions& options, std::weak_ptr<Programs> cached = {});

  // Before the budget refuses anything, each program that is enrolled frees its idle memory.
  void Enrol(const Program* program);
  void Withdraw(const Program* program);

  // Calls `work` within the session's memory budget, and in the caller's arena if it gave one.
  template <typename Work>
  void Enter(const Work& work) const {
    const auto within_budget = [&] {
      const MemoryBudget::Scope scope(budget.get());
      work();
    };
    pool.is_borrowed() ? pool.Execute(within_budget) : within_budget();
  }

  // Takes the weights, the tables and the file rules of `original`: see Session::Replicate. Call
  // it before any run.
  void ShareWith(Runtime& original);

  // Bounds what the programs keep for speed (cache_trim.h). Call it with no lock held.
  void TrimCachesIfGrown() {
    constexpr size_t kGrowthBetweenTrims = 8 << 20;
    if (growth.load(std::memory_order_relaxed) >= kGrowthBetweenTrims) [[unlikely]] {
      TrimCaches();
    }
  }

  std::atomic<size_t> growth = 0;  // Bytes that the caches may have gained since the last trim.
  const bool optimize;
  const Precision precision;
  const ThreadPool pool;
  const std::shared_ptr<MemoryBudget> budget;  // Null if there is no limit.
  SessionState state;
};

}  // namespace runnel::internal
