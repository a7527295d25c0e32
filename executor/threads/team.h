#pragma once

#include <cstdint>
#include <memory>

#include "runnel/executor/threads/thread_pool.h"
#include "runnel/executor/threads/waking.h"
#include "runnel/ops/kernel/kernel_context.h"

namespace runnel::internal {

// Shares loops between one leading thread and helpers, which are tasks in the pool's arena. A
// helper stays for a short while after a loop, so the next costs a cache miss rather than a spawn.
// Each thread owns a lane, the same part of every loop, and takes from other lanes only when its
// own is empty. The leader waits only for pieces of its loop that are under way, and runs nothing
// else meanwhile, so it may hold a lock.
class Team {
 public:
  // `num_threads` counts the leader.
  Team(const ThreadPool& pool, int num_threads);
  Team(const Team&) = delete;
  ~Team() { Disband(); }

  // How many of `num_threads` are worth using for so much work.
  static int ThreadsFor(double nanoseconds, int num_threads);
  // Whether even one thread should give so much work to Run, to have it go forwards and backwards
  // in turn. Less cannot read more than the second-level cache holds.
  static bool TurnsAround(double nanoseconds) { return nanoseconds > 10000; }

  // As KernelContext::ParallelFor, from the leader. No call of `body` covers much more than
  // `max_piece_nanoseconds`, unless one unit does. An exception from `body` is thrown again here.
  void Run(int64_t count, double nanoseconds_each, double max_piece_nanoseconds, LoopBody body);
  // Whether a loop is under way, so that a call of Run would be a nested one.
  bool is_busy() const { return is_busy_; }

  // Ends a run. The helpers wait a moment for the next, unless other work asks for their threads.
  void Rest();
  // Tells the helpers to leave at once. Run may be called again.
  void Disband();

 private:
  struct Board;

  void Recruit(int threads, double nanoseconds);

  const ThreadPool& pool_;
  const int num_threads_;
  std::shared_ptr<Board> board_;  // Helpers keep it, since they may outlive the team.
  Waking waking_;
  uint32_t fork_count_ = ForkCount();
  bool is_busy_ = false;
  // Every other loop takes its pieces from the end of each lane. If a lane's data is too large for
  // the cache, a loop then begins with the part that the one before has left there.
  bool is_backward_ = false;
  bool has_worked_ = false;  // Since the last Rest.
};

}  // namespace runnel::internal
