// When oneTBB cannot start a thread, or allocate a task.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <new>

#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/task_group.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/tests/executor/test_graph.h"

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

class ThreadPoolTest : public ::testing::Test {
 protected:
  ThreadPoolTest() {
    loop_ = g_.Add("MatMul", {g_.Feed({100, 96}), g_.Weights({96, 96})});
    Endpoints towers(4, g_.Feed({32, 32}));
    for (Endpoint& top : towers) {
      const Endpoint weights = g_.Weights({32, 32});
      for (int i = 0; i < 40; ++i) top = g_.Add("Tanh", {g_.Add("MatMul", {top, weights})});
    }
    tasks_ = g_.Add("AddN", towers);
  }

  // Whether it gives the bits that one thread does.
  absl::Status Check(const Session& session, const Endpoint& fetch) const {
    RUNNEL_ASSIGN_OR_RETURN(const Callable call, session.Prepare(g_.feeds(), {fetch}, {}));
    std::vector<Tensor> out;
    RUNNEL_RETURN_IF_ERROR(call.Run(g_.feed_values(), &out));
    const bool is_same = internal::SameBits(out[0], g_.Run({fetch}, {.num_threads = 1})->at(0));
    return is_same ? absl::OkStatus() : absl::InternalError("the results differ");
  }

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

  TestGraph g_;
  Endpoint loop_, tasks_;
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
