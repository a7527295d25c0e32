#include "runnel/executor/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "absl/base/config.h"
#include "absl/cleanup/cleanup.h"
#include "runnel/executor/float_mode.h"
#include "runnel/tensor/address_space.h"

// ThreadSanitizer cannot see how oneTBB's library orders threads, so it must not watch the half of
// oneTBB that is in headers either. Each hand-off below tells it of the order instead.
#if defined(ABSL_HAVE_THREAD_SANITIZER) && defined(__clang__)
#define RUNNEL_TSAN
#define RUNNEL_UNWATCHED __attribute__((disable_sanitizer_instrumentation))
#include <sanitizer/tsan_interface.h>
#pragma clang attribute push(RUNNEL_UNWATCHED, apply_to = function)
#else
#define RUNNEL_UNWATCHED
#endif
#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/task_arena.h"
#include "oneapi/tbb/task_group.h"
#ifdef RUNNEL_TSAN
#pragma clang attribute pop
#endif

namespace runnel::internal {
namespace {

// What came before Release(place) happens before what follows Acquire(place). A baton is such a
// place for a single hand-off, so that a task is ordered after its own spawn and no other.
#ifdef RUNNEL_TSAN
void Release(void* place) { __tsan_release(place); }
void Acquire(void* place) { __tsan_acquire(place); }
char* PassBaton() {
  char* const baton = new char;
  Release(baton);
  return baton;
}
void TakeBaton(char* baton) {
  Acquire(baton);
  delete baton;
}
#else
void Release(void*) {}
void Acquire(void*) {}
char* PassBaton() { return nullptr; }
void TakeBaton(char*) {}
#endif

// Each place for a caller is one more at which idle threads look for tasks.
constexpr int kThreadsPerCaller = 4;

std::atomic<uint32_t> demand = 0;

// Tasks that are waited for together.
class Group {
 public:
  // `pool` is null if the tasks are spawned from outside.
  explicit Group(const ThreadPool* pool) : pool_(pool) {}

  // The group of the Execute that the calling thread works for, or null.
  static Group* Current() { return current_; }
  const ThreadPool* pool() const { return pool_; }

  // Calls `work` on this thread as part of the group.
  template <typename Work>
  void Join(Work work) {
    const FloatMode::Scope mode(float_mode_);
    const absl::Cleanup leave = [outer = std::exchange(current_, this)] { current_ = outer; };
    work();
  }

  // A task that Wait waits for, once it is submitted.
  tbb::task_handle Add(ThreadPool::Task task, void* context, int index) {
    if (!has_tasks_.load(std::memory_order_relaxed)) {
      has_tasks_.store(true, std::memory_order_relaxed);
    }
    return tasks_.Defer({this, task, context, index, PassBaton()});
  }

  bool has_tasks() const { return has_tasks_.load(std::memory_order_relaxed); }

  void Wait() {
    if (!has_tasks()) return;
    tasks_.wait();
    Acquire(this);
  }

  void Run(tbb::task_handle task) { tasks_.run(std::move(task)); }

 private:
  // It lies in oneTBB's memory.
  struct Call {
    RUNNEL_UNWATCHED void operator()() const { Make(group, task, context, index, baton); }

    static void Make(Group* group, ThreadPool::Task task, void* context, int index, char* baton) {
      TakeBaton(baton);
      group->Join([&] { task(context, index); });
      Release(group);
    }

    Group* group;
    ThreadPool::Task task;
    void* context;
    int index;
    char* baton;
  };

  struct Tasks : tbb::task_group {
    using task_group::task_group;

    tbb::task_handle Defer(Call call) try { return defer(call); } catch (...) {
      TakeBaton(call.baton);
      Uncount(*this);
      throw;
    }

    // The versions of oneTBB that have this counter raise it before they allocate a task, and
    // would wait for ever for one that they failed to allocate.
    static void Uncount(auto& tasks) {
      if constexpr (requires { tasks.m_wait_ctx; }) tasks.m_wait_ctx.release();
    }
  };

  static inline thread_local Group* current_ = nullptr;

  const ThreadPool* const pool_;
  const FloatMode float_mode_;
  std::atomic<bool> has_tasks_ = false;
  // Isolated, so that cancelling some outer group of the caller's cannot skip our tasks.
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  Tasks tasks_{context_};
};

// A call that an arena may give to another thread. Entering an arena ends any isolation, so that
// begins afterwards.
struct Visit {
  RUNNEL_UNWATCHED void operator()() const { Make(this, baton); }

  static void Make(const Visit* visit, char* baton) {
    TakeBaton(baton);
    tbb::this_task_arena::isolate(visit->work);
    Release(&visit->has_ended);
  }

  absl::FunctionRef<void()> work;
  char* baton;
  mutable char has_ended = 0;  // Only its address is used.
};

void RunInArena(tbb::task_arena& arena, absl::FunctionRef<void()> work) {
  Visit visit{work};
  visit.baton = PassBaton();
  arena.execute(visit);
  Acquire(&visit.has_ended);
}

// oneTBB's threads start one another, and end the process if that fails. So where the address space
// is limited, as by `ulimit -v`, they are asked for only if it has room for them all.
bool HasRoomForThreads(size_t count) {
  constexpr size_t kSchedulerBytes = 4 << 20;
  constexpr size_t kHeapBytes = 64 << 20;  // What glibc reserves for each thread that allocates.
  const size_t stack = tbb::global_control::active_value(tbb::global_control::thread_stack_size);
  return HasAddressSpaceFor(count * (stack + kSchedulerBytes) + (count - 1) * kHeapBytes);
}

}  // namespace

struct ThreadPool::State {
  enum Stage { kUnstarted, kStarted, kBroken };

  std::atomic<Stage> stage = kUnstarted;
  std::mutex starting;
  tbb::task_arena arena;  // Unused if one is borrowed.
  std::atomic<int> callers = 0;
  Group from_outside{nullptr};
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
  if (!borrowed_) max_callers_ = std::max(num_threads_ / kThreadsPerCaller, 1);
  if (num_threads_ > 1) state_ = std::make_unique<State>();
}

ThreadPool::~ThreadPool() {
  if (!state_ || !state_->from_outside.has_tasks()) return;
  try {
    // Without isolation, under which a thread takes no task that was enqueued.
    state_->arena.execute([this] { state_->from_outside.Wait(); });
  } catch (...) {
    // A thread that is new to oneTBB needs memory to enter. The tasks still need their group.
    static_cast<void>(state_.release());
  }
}

bool ThreadPool::is_inside() const { return Group::Current() && Group::Current()->pool() == this; }

void ThreadPool::Execute(absl::FunctionRef<void()> work) const {
  Group group(this);
  std::exception_ptr exception;
  const auto work_and_wait = [&] {
    try {
      group.Join(work);
    } catch (...) {
      exception = std::current_exception();
    }
    group.Wait();
  };
  if (is_inside()) {
    work_and_wait();
  } else {
    RunInArena(borrowed_ ? *static_cast<tbb::task_arena*>(borrowed_) : state_->arena,
               work_and_wait);
  }
  if (exception) std::rethrow_exception(exception);
}

bool ThreadPool::TryExecute(absl::FunctionRef<void()> work) const {
  if (!CanSpawn()) return false;
  if (is_inside()) return Execute(work), true;
  const absl::Cleanup leave = [&] { state_->callers.fetch_sub(1, std::memory_order_relaxed); };
  if (state_->callers.fetch_add(1, std::memory_order_relaxed) >= max_callers_) return false;
  Execute(work);
  return true;
}

bool ThreadPool::CanSpawn() const {
  if (!state_ || (borrowed_ && !is_inside())) return false;
  return state_->stage.load(std::memory_order_acquire) == State::kStarted || Start();
}

bool ThreadPool::Start() const try {
  const std::lock_guard lock(state_->starting);
  if (state_->stage != State::kUnstarted) return state_->stage == State::kStarted;
  // Not left to the arena's first use, which after a failure would wait for ever.
  if (!borrowed_ && !state_->arena.is_active()) {
    state_->arena.initialize(num_threads_ - 1 + max_callers_, max_callers_);
  }
  if (!HasRoomForThreads(num_threads_ - 1)) return false;
  state_->stage = State::kStarted;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void ThreadPool::Spawn(Task task, void* context, int index) const {
  Group& group = is_inside() ? *Group::Current() : state_->from_outside;
  tbb::task_handle handle = group.Add(task, context, index);
  try {
    group.pool() ? group.Run(std::move(handle)) : state_->arena.enqueue(std::move(handle));
  } catch (...) {
    // The task is queued, and whoever waits will run it, but a thread has failed to start. The
    // arena would hang if it were to ask for threads again.
    state_->stage = State::kBroken;
  }
  // Increments may be lost, since only a change matters.
  demand.store(Demand() + 1, std::memory_order_relaxed);
}

uint32_t ThreadPool::Demand() { return demand.load(std::memory_order_relaxed); }

int ThreadPool::CurrentThread() const {
  if (num_threads_ == 1) return 0;
  return std::max(tbb::this_task_arena::current_thread_index() - (max_callers_ - 1), 0);
}

}  // namespace runnel::internal
