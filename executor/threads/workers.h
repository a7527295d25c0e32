// What a ThreadPool asks of the threads behind it.
#pragma once

#include <atomic>
#include <exception>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runnel/base/fork_gate.h"
#include "runnel/executor/threads/float_mode.h"
#include "runnel/executor/threads/thread_pool.h"

namespace runnel::internal {

class Workers;

// Tasks that are waited for together.
class TaskGroup {
 public:
  // `owner` is null if the tasks are spawned from outside.
  explicit TaskGroup(const Workers* owner) : owner_(owner) {}

  // The group of the Execute that the calling thread works for, or null.
  static TaskGroup* Current() { return current_; }
  const Workers* owner() const { return owner_; }

  // Calls `work` on this thread as part of the group, and returns what it throws.
  template <typename Work>
  std::exception_ptr Join(Work work) try {
    const FloatMode::Scope mode(float_mode_);
    const absl::Cleanup leave = [outer = std::exchange(current_, this)] { current_ = outer; };
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }

 private:
  static inline thread_local TaskGroup* current_ = nullptr;

  const Workers* const owner_;
  const FloatMode float_mode_;
};

class Workers {
 public:
  enum Stage { kUnstarted, kStarted, kBroken };

  virtual ~Workers() = default;

  // Gets ready for Spawn, or says that it cannot yet.
  virtual bool Start() = 0;
  // Waits for the tasks that were spawned from outside. If it fails, the object must be left alive.
  virtual bool Finish() = 0;

  // As ThreadPool's.
  virtual void Execute(absl::FunctionRef<void()> work) = 0;
  virtual void Spawn(ThreadPool::Task task, void* context, int index) = 0;
  virtual int CurrentThread() const = 0;
  bool is_inside() const { return TaskGroup::Current() && TaskGroup::Current()->owner() == this; }

  // Whether the threads stayed behind in a parent process. They may have held any of the object's
  // locks and tasks, so it must be neither used nor destroyed.
  bool is_inherited() const { return fork_count_ != ForkCount(); }

  std::atomic<Stage> stage = kUnstarted;
  std::atomic<int> callers = 0;  // Those in TryExecute.

 private:
  const uint32_t fork_count_ = ForkCount();
};

}  // namespace runnel::internal
