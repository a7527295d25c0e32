#include "runnel/base/fork_gate.h"

#include <pthread.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace runnel::internal {
namespace {

constexpr auto kNap = std::chrono::microseconds(50);
// A lock may be held across a user's code, which may be waiting for the thread that forks.
constexpr auto kLongestWait = std::chrono::seconds(4);

// How many threads delay forks. Each counts itself on one cache line, which few others share.
struct alignas(64) Counter {
  std::atomic<int> threads = 0;
};
constinit std::array<Counter, 64> counters;
constinit std::atomic<size_t> next_counter = 0;

constinit std::mutex forking;
constinit std::atomic<bool> is_closed = false;
constinit std::atomic<uint32_t> fork_count = 0;
constinit bool had_threads = false;  // At the fork that is under way.

struct ThreadState {
  int depth = 0;
  Counter* counter = nullptr;
};
constinit thread_local ThreadState own;

bool HasHadThreads() {
#if __has_include(<sys/single_threaded.h>)
  return !__libc_single_threaded;
#else
  return true;
#endif
}

bool IsAlone() {
  int threads = 0;
  for (const Counter& counter : counters) threads += counter.threads;
  return threads == 1;
}

void BeforeFork() {
  forking.lock();
  DelayForks();  // So that other handlers on this thread pass the gate.
  had_threads = HasHadThreads();
  for (std::chrono::milliseconds patience(1);; patience *= 2) {
    is_closed = true;
    const auto end = std::chrono::steady_clock::now() + patience;
    while (!IsAlone() && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(kNap);
    if (IsAlone() || 2 * patience > kLongestWait) return;
    // A thread that holds a lock may be waiting for one that stands at the gate.
    is_closed = false;
    std::this_thread::sleep_for(4 * kNap);
  }
}

void AfterFork() {
  is_closed = false;
  forking.unlock();
  AllowForks();
}

void InChild() {
  for (Counter& counter : counters) counter.threads = &counter == own.counter ? 1 : 0;
  if (had_threads) ++fork_count;
  AfterFork();
}

// At once, so that the handlers which the program adds run while the gate is still open.
[[gnu::constructor]] void WatchForks() { pthread_atfork(BeforeFork, AfterFork, InChild); }

}  // namespace

void DelayForks() {
  if (own.depth++ > 0) return;
  if (!own.counter) own.counter = &counters[next_counter++ % counters.size()];
  for (++own.counter->threads; is_closed; ++own.counter->threads) {
    --own.counter->threads;
    while (is_closed) std::this_thread::sleep_for(kNap);
  }
}

void AllowForks() {
  if (--own.depth == 0) --own.counter->threads;
}

uint32_t ForkCount() { return fork_count.load(std::memory_order_relaxed); }

}  // namespace runnel::internal
