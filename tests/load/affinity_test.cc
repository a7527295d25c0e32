// A session's threads follow the affinity that its caller has now. Each case needs a process in
// which oneTBB has not yet looked, and has no limit.

#include <sched.h>

#include <iostream>
#include <thread>

#include "gmock/gmock.h"
#include "oneapi/tbb/global_control.h"
#include "runnel/executor/threads/thread_pool.h"
#include "runnel/tests/load/probe.h"

namespace runnel::test {
namespace {

using internal::ThreadPool;

class AffinityTest : public ::testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    sched_getaffinity(0, sizeof(all_), &all_);
    if (OwnCpus() < 2) GTEST_SKIP() << "it needs two CPUs";
  }

  void PinTo(int count) const {
    cpu_set_t some = {};
    for (int cpu = 0; CPU_COUNT(&some) < count; ++cpu) {
      if (CPU_ISSET(cpu, &all_)) CPU_SET(cpu, &some);
    }
    sched_setaffinity(0, sizeof(some), &some);
  }
  static int Threads(int asked = 0) { return ThreadPool({.num_threads = asked}).num_threads(); }

  // Of a thread that helps a pool of two.
  static int HelperCpus() {
    const ThreadPool pool({.num_threads = 2});
    static std::atomic<int> cpus;
    cpus = 0;
    if (!pool.CanSpawn()) return 0;
    pool.Spawn([](void*, int) noexcept { cpus = OwnCpus(); }, nullptr, 0);
    while (cpus == 0) std::this_thread::yield();
    return cpus;
  }

  static void ExpectInNewProcess(const std::function<std::string()>& work,
                                 const std::string& text) {
    EXPECT_EXIT((std::cerr << "[" << work() << "]", _exit(0)), ::testing::ExitedWithCode(0),
                ::testing::Eq("[" + text + "]"));
  }

  cpu_set_t all_;
};

TEST_F(AffinityTest, TheDefaultShrinksWithTheCallersCpus) {
  const auto work = [&] {
    Threads();
    int threads = 0;
    std::thread([&] { PinTo(1), threads = Threads(); }).join();
    return internal::Text(threads);
  };
  ExpectInNewProcess(work, "1");
}

TEST_F(AffinityTest, ANarrowFirstCallerDoesNotHoldBackLaterOnes) {
  const auto work = [&] {
    PinTo(1);
    const int first = Threads();
    PinTo(2);
    const int second = Threads(8);
    return internal::Text(first, " ", second, " ", HelperCpus());
  };
  ExpectInNewProcess(work, "1 2 2");
}

TEST_F(AffinityTest, HelpersKeepToAnAffinityThatHasNarrowed) {
  const auto work = [&] {
    HelperCpus();
    PinTo(1);
    return internal::Text(HelperCpus());
  };
  ExpectInNewProcess(work, "1");
}

TEST_F(AffinityTest, TheProgramsOwnLimitStillHolds) {
  const auto work = [&] {
    PinTo(1);
    Threads();
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 1);
    PinTo(2);
    return internal::Text(Threads(), " ", Threads(2));
  };
  ExpectInNewProcess(work, "1 1");
}

}  // namespace
}  // namespace runnel::test
