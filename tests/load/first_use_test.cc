// What happens once in a process, so this program has one test.

#include <atomic>
#include <thread>

#include "gtest/gtest.h"
#include "runnel/executor/threads/thread_pool.h"
#include "runnel/tests/load/service.h"

namespace runnel::test {
namespace {

using internal::ThreadPool;

// The first pool sets oneTBB up, and the second starts its first thread. ThreadSanitizer sees no
// order between the two, and reports oneTBB's insides unless tsan_suppressions.txt is in force.
TEST(FirstUse, APoolSeesWhatAnotherThreadsPoolSetUp) {
  AllowThreads();
  const ThreadPool first({.num_threads = 2}), second({.num_threads = 2});
  std::atomic<bool> is_set_up = false;
  int given = 0;
  std::thread latecomer([&] {
    while (!is_set_up.load(std::memory_order_relaxed)) std::this_thread::yield();
    EXPECT_TRUE(second.TryExecute([&] {
      second.Spawn([](void* to, int index) noexcept { *static_cast<int*>(to) = index; }, &given, 7);
    }));
  });
  EXPECT_TRUE(first.CanSpawn());
  is_set_up.store(true, std::memory_order_relaxed);
  latecomer.join();
  EXPECT_EQ(given, 7);
}

}  // namespace
}  // namespace runnel::test
