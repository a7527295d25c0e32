#include "runnel/executor/threads/tbb_workers.h"

#include <pthread.h>

#include <algorithm>
#include <climits>
#include <new>

#include "absl/base/config.h"
#include "runnel/base/address_space.h"
#include "runnel/executor/threads/affinity.h"
#include "runnel/executor/threads/sleeping_threads.h"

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
#include "oneapi/tbb/info.h"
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

class TbbGroup : public TaskGroup {
 public:
  using TaskGroup::TaskGroup;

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

    static void Make(TbbGroup* group, ThreadPool::Task task, void* context, int index,
                     char* baton) {
      TakeBaton(baton);
      group->Join([&] { task(context, index); });
      Release(group);
    }

    TbbGroup* group;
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

// oneTBB's settings are static objects, which exit() destroys while other threads may still be
// making sessions. They are read only under this lock, and only until just before then.
constinit Mutex settings_mutex;
constinit std::atomic<bool> is_ending = false;

// It runs after the program's static destructors, and before those of the libraries that we use.
[[gnu::destructor]] void EndUseOfSettings() {
  const std::lock_guard lock(settings_mutex);
  is_ending = true;
}

int ActiveLimit() {
  const size_t limit =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min<size_t>(limit, INT_MAX));
}

// Where oneTBB starts its threads, unless the program used it earlier with another affinity.
const Affinity& FirstAffinity() {
  static const Affinity first = Affinity::OfMainThread();
  return first;
}

// When a child process exits, oneTBB takes down the forking thread's arena and then its threads,
// for which it needs locks and stacks that the parent's threads had. A reference to the arena that
// the child never gives back prevents both.
constinit thread_local tbb::task_arena* held_across_fork = nullptr;
// ThreadPool::Demand when oneTBB's threads were last seen asleep.
constinit std::atomic<uint32_t> settled_demand = 0;

void BeforeFork() {
  held_across_fork = nullptr;
  if (ForkCount() > 0 || is_ending) return;
  held_across_fork = new (std::nothrow) tbb::task_arena(tbb::attach());
  // Within a millisecond of a run, oneTBB's threads take its locks on their way to sleep. The child
  // needs those too if the program has oneTBB objects of its own to destroy.
  const uint32_t demand = ThreadPool::Demand();
  if (demand != settled_demand && WaitUntilOthersSleep(std::chrono::milliseconds(20))) {
    settled_demand = demand;
  }
}

void InParent() { delete std::exchange(held_across_fork, nullptr); }

[[gnu::constructor]] void WatchForks() { pthread_atfork(BeforeFork, InParent, nullptr); }

class TbbWorkers final : public Workers {
 public:
  TbbWorkers(tbb::task_arena* borrowed, int num_threads, int max_callers)
      : arena_(borrowed ? *borrowed : own_arena_),
        num_threads_(num_threads),
        max_callers_(max_callers) {}

  // A task group throws if it is destroyed with tasks, which Finish rules out.
  ~TbbWorkers() noexcept override {}

  bool Start() override {
    const std::lock_guard lock(settings_mutex);
    if (is_ending) return false;
    // Not left to the arena's first use, which after a failure would wait for ever.
    if (&arena_ == &own_arena_ && !arena_.is_active()) {
      arena_.initialize(num_threads_ - 1 + max_callers_, max_callers_);
    }
    return HasRoomForThreads(num_threads_ - 1);
  }

  bool Finish() override try {
    if (is_ending) return false;
    // Without isolation, under which a thread takes no task that was enqueued.
    if (from_outside_.has_tasks()) arena_.execute([this] { from_outside_.Wait(); });
    return true;
  } catch (...) {
    return false;  // A thread that is new to oneTBB needs memory to enter.
  }

  void Execute(absl::FunctionRef<void()> work) override {
    TbbGroup group(this);
    std::exception_ptr exception;
    const auto work_and_wait = [&] {
      exception = group.Join(work);
      group.Wait();
    };
    is_inside() ? work_and_wait() : RunInArena(arena_, work_and_wait);
    if (exception) std::rethrow_exception(exception);
  }

  void Spawn(ThreadPool::Task task, void* context, int index) override {
    TbbGroup& group = is_inside() ? static_cast<TbbGroup&>(*TaskGroup::Current()) : from_outside_;
    tbb::task_handle handle = group.Add(task, context, index);
    try {
      group.owner() ? group.Run(std::move(handle)) : arena_.enqueue(std::move(handle));
    } catch (...) {
      // The task is queued, and whoever waits will run it, but a thread has failed to start. The
      // arena would hang if it were to ask for threads again.
      stage = kBroken;
    }
  }

  int CurrentThread() const override {
    return std::max(tbb::this_task_arena::current_thread_index() - (max_callers_ - 1), 0);
  }

 private:
  tbb::task_arena own_arena_;  // Unused if one is borrowed.
  tbb::task_arena& arena_;
  const int num_threads_;
  const int max_callers_;
  TbbGroup from_outside_{nullptr};
};

}  // namespace

int AllowedThreads(int cpus) {
  const std::lock_guard lock(settings_mutex);
  if (is_ending) return 1;
  FirstAffinity();
  const int limit = ActiveLimit();
  if (cpus <= limit || limit != tbb::info::default_concurrency()) return limit;
  if (ForkCount() > 0) return cpus;  // Changing the limit needs the locks of oneTBB's threads.
  // The least of all controls holds, so this one does only if the program has none.
  const tbb::global_control probe(tbb::global_control::max_allowed_parallelism, limit + 1);
  return ActiveLimit() > limit ? cpus : limit;
}

bool TbbCanServe(int num_threads) {
  const std::lock_guard lock(settings_mutex);
  // Asking for more than the active limit would make oneTBB print a warning.
  if (is_ending || ForkCount() > 0 || num_threads > ActiveLimit()) return false;
  const Affinity& first = FirstAffinity();
  if (first != Affinity::OfMainThread() || first.count() != tbb::info::default_concurrency()) {
    return false;
  }
  // A caller that asks for more threads than it has CPUs means them to use the process's.
  const Affinity own = Affinity::OfCaller();
  return own == first || own.count() < num_threads;
}

std::unique_ptr<Workers> MakeTbbWorkers(int num_threads, int max_callers) {
  return std::make_unique<TbbWorkers>(nullptr, num_threads, max_callers);
}

int ArenaSize(void* arena) { return static_cast<tbb::task_arena*>(arena)->max_concurrency(); }

std::unique_ptr<Workers> BorrowTbbWorkers(void* arena, int num_threads) {
  return std::make_unique<TbbWorkers>(static_cast<tbb::task_arena*>(arena), num_threads, 1);
}

}  // namespace runnel::internal
