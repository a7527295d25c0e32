// All that the executor uses of oneTBB.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "runnel/executor/options.h"

namespace runnel::internal {

// A session's arena. Its threads start when the first task is spawned.
class ThreadPool {
 public:
  explicit ThreadPool(const SessionOptions& options);
  ~ThreadPool();

  // The most threads that one run may use, the caller's included.
  int num_threads() const { return num_threads_; }
  // Whether the arena is the caller's own, inside which whole runs then take place.
  bool is_borrowed() const { return borrowed_ != nullptr; }

  // Calls `work` inside the arena. That costs nearly nothing if this thread is there already.
  void Execute(absl::FunctionRef<void()> work) const;

  // The calling thread's place in the arena that it is in; 0 outside one.
  int CurrentThread() const;

 private:
  struct OwnArena;

  int num_threads_ = 1;
  void* borrowed_ = nullptr;
  std::unique_ptr<OwnArena> own_;
};

// Tasks to wait for together. Call both methods inside ThreadPool::Execute, or from a task.
class TaskGroup {
 public:
  TaskGroup();
  ~TaskGroup();

  // `task` is called with `context` and `index`, and must not throw.
  void Spawn(void (*task)(void* context, int index), void* context, int index);
  // Runs tasks, this group's or others', until all of this group's have ended.
  void Wait();

  // A number that changes when any group in the process has been given tasks since it was last
  // read. A task that is merely waiting should then give up its thread.
  static uint32_t Demand();

 private:
  struct Group;

  std::unique_ptr<Group> group_;
};

}  // namespace runnel::internal
