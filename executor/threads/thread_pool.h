#pragma once

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runnel/base/fork_gate.h"
#include "runnel/executor/options.h"

namespace runnel::internal {

class Workers;

// A session's threads, which start when the first task is spawned, and again in the child of a
// fork. They are oneTBB's, in an arena, wherever it can serve. Thread-safe.
//
// Only Execute waits, and a thread that waits there runs only tasks that came from the same
// outermost call. So one run never takes on the time or the locks of another.
class ThreadPool {
 public:
  using Task = void (*)(void* context, int index) noexcept;

  explicit ThreadPool(const SessionOptions& options);
  // Waits for the tasks that were spawned from outside.
  ~ThreadPool();

  // The most threads that one run may use, the caller's included.
  int num_threads() const { return num_threads_; }
  // Whether the arena is the caller's own, inside which whole runs then take place. It does not
  // survive a fork.
  bool is_borrowed() const { return has_borrowed_ && fork_count_ == ForkCount(); }
  // Whether the calling thread is in Execute, or in a task that Execute waits for.
  bool is_inside() const;

  // Calls `work` inside the arena, and waits for the tasks that it and they spawn, even if it
  // throws. If the arena is full, this waits for a place, and another thread may make the call: so
  // `work` and the tasks see the caller's FloatMode, but none of its thread-local variables.
  // The arena must be borrowed, or CanSpawn must have been true.
  void Execute(absl::FunctionRef<void()> work) const;
  // Execute, unless that would wait for a place or `work` could not spawn. Says whether it did.
  bool TryExecute(absl::FunctionRef<void()> work) const;

  // False if there is no room for the threads, or one has failed to start.
  bool CanSpawn() const;
  // Has some thread call `task`; CanSpawn must have been true. It never waits. A task that is
  // spawned from outside may begin as late as the pool's destruction. If this throws
  // std::bad_alloc, the task is never called.
  void Spawn(Task task, void* context, int index) const;

  // A number that changes when any pool in the process has been given tasks since it was last
  // read. A task that is merely waiting should then give up its thread.
  static uint32_t Demand();

  // The calling thread's number among those of its run; 0 outside an arena.
  int CurrentThread() const;

 private:
  // Null if this process has made none yet.
  Workers* workers() const;
  bool Start() const;

  const int num_threads_;
  const int max_callers_;  // How many may be inside the pool's own arena at once.
  const bool has_borrowed_;
  const uint32_t fork_count_ = ForkCount();
  mutable Mutex starting_;
  mutable std::atomic<Workers*> workers_ = nullptr;
};

}  // namespace runnel::internal
