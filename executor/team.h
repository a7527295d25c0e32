#pragma once

#include <atomic>
#include <exception>
#include <memory>

#include "runnel/executor/thread_pool.h"
#include "runnel/ops/kernel_context.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {

// Shares loops between one leading thread and helpers, which are tasks in the pool's arena. A
// helper stays for a short while after a loop, so the next costs a cache miss rather than a spawn.
// Each thread owns a lane, the same part of every loop, and takes from other lanes only when its
// own is empty. The leader never waits for a helper that has not begun.
class Team {
 public:
  explicit Team(const ThreadPool& pool);
  ~Team() { Disband(); }

  // How many of `num_threads` are worth using for so much work.
  static int ThreadsFor(double nanoseconds, int num_threads);

  // As KernelContext::ParallelFor, from the leader. No call of `body` covers much more than
  // `max_piece_nanoseconds`, unless one unit does. An exception from `body` is thrown again here.
  void Run(int64_t count, double nanoseconds_each, double max_piece_nanoseconds, LoopBody body);
  // Whether a loop is under way, so that a call of Run would be a nested one.
  bool is_busy() const { return body_ != nullptr; }

  // Ends a run. The helpers wait a moment for the next, unless other work asks for their threads.
  void Rest() {
    if (has_spawned_) resting_.store(true, std::memory_order_relaxed);
  }
  // Sends the helpers away, and waits until they are gone. Run may be called again.
  void Disband();

 private:
  // The chunks that are left: the first in the low half, and the end in the high half.
  struct alignas(kAlignment) Lane {
    std::atomic<uint64_t> chunks = 0;
    std::atomic<bool> has_helper = false;
  };

  void Recruit(int threads);
  void Help(int lane);
  void Work(int lane);
  bool TakePiece(Lane& lane, bool is_own);

  const ThreadPool& pool_;
  std::unique_ptr<Lane[]> lanes_;
  TaskGroup helpers_;
  bool has_spawned_ = false;

  // The present loop. A helper reads it only while it holds a piece, which keeps the loop going.
  alignas(kAlignment) const LoopBody* body_ = nullptr;
  MemoryBudget::Scope* memory_scope_ = nullptr;
  int64_t count_ = 0;
  int64_t num_chunks_ = 0;
  std::atomic<uint32_t> max_piece_ = 1;
  std::atomic<int> num_lanes_ = 0;
  std::atomic<uint32_t> epoch_ = 0;  // Changes with each loop.
  std::atomic<bool> resting_ = false;
  std::atomic<bool> disbanding_ = false;

  alignas(kAlignment) std::atomic<int64_t> unfinished_chunks_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr exception_;
};

}  // namespace runnel::internal
