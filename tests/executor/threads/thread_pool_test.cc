// When oneTBB cannot start a thread, or allocate a task.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <new>

#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/task_group.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/tests/executor/threaded_graph.h"

namespace {

std::atomic<bool> tasks_fail = false;

}  // namespace

// Stands in front of the function with which oneTBB allocates tasks.
void* tbb::detail::r1::allocate(d1::small_object_pool*& pool, size_t bytes) {
  if (tasks_fail.load(std::memory_order_relaxed)) throw std::bad_alloc();
  void* const real = dlsym(RTLD_NEXT, "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEm");
  return reinterpret_cast<void* (*)(d1::small_object_pool*&, size_t)>(real)(pool, bytes);
}

namespace runnel::test {
namespace {

class ThreadPoolTest : public ThreadedGraphTest {
 protected:
  // Ends the process with 0 if all goes well.
  void RunWithStacksOf(size_t bytes) const {
    alarm(100);
    const tbb::global_control stacks(tbb::global_control::thread_stack_size, bytes);
    for (const Endpoint& first : {loop_, tasks_}) {
      const Session session(g_.graph(), {.num_threads = 2});
      for (const Endpoint& fetch : {first, tasks_, loop_, tasks_}) {
        if (!Check(session, fetch).ok()) _exit(1);
      }
    }
    _exit(0);
  }
};

TEST_F(ThreadPoolTest, WithoutMemoryForTasksOnlyARunThatNeedsThemFails) {
  ASSERT_FALSE(g_.PlanFor({tasks_}, {.num_threads = 2})->tasks.empty());
  const Session session(g_.graph(), {.num_threads = 2});
  tasks_fail = true;
  RUNNEL_EXPECT_OK(Check(session, loop_));
  RUNNEL_EXPECT_ERROR(Check(session, tasks_), "RESOURCE_EXHAUSTED");
  tasks_fail = false;
  RUNNEL_EXPECT_OK(Check(session, loop_));
  RUNNEL_EXPECT_OK(Check(session, tasks_));
}

TEST_F(ThreadPoolTest, TheCallerDoesAllTheWorkIfNoThreadCanStart) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, with no threads yet.
  constexpr size_t kMoreThanAddresses = size_t{1} << 60;
  constexpr size_t kMoreThanMemory = size_t{1} << 38;
  EXPECT_EXIT(RunWithStacksOf(kMoreThanAddresses), ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(RunWithStacksOf(kMoreThanMemory), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace runnel::test
