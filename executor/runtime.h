#pragma once

#include <memory>
#include <mutex>

#include "runnel/executor/thread_pool.h"
#include "runnel/ops/kernel_cache.h"
#include "runnel/tensor/hash_tables.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {

class Program;

// What the programs of one session share.
class Runtime {
  // The budget shares this, since a table that a caller has fetched can outlive the runtime.
  struct Roll {
    std::mutex mutex;
    HashSet<const Program*> programs;
  };

  std::shared_ptr<MemoryBudget> MakeBudget(size_t limit) const;

  const std::shared_ptr<Roll> roll_ = std::make_shared<Roll>();  // Made before `budget`.

 public:
  explicit Runtime(const SessionOptions& options);

  // Before the budget refuses anything, each program that is enrolled frees its idle memory.
  void Enrol(const Program* program);
  void Withdraw(const Program* program);

  const bool optimize;
  const ThreadPool pool;
  const std::shared_ptr<MemoryBudget> budget;  // Null if there is no limit.
  KernelCache kernels;
};

}  // namespace runnel::internal
