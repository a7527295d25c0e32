// Keeping fork() from copying a lock that another thread holds, which no one would ever release.
#pragma once

#include <cstdint>
#include <mutex>

namespace runnel::internal {

// A fork() on another thread waits, for a few seconds at most, until no thread is between these two
// calls. They may nest.
void DelayForks();
void AllowForks();

struct ForkDelay {
  ForkDelay() { DelayForks(); }
  ForkDelay(const ForkDelay&) = delete;
  ~ForkDelay() { AllowForks(); }
};

// How many forks lie between the program's start and this process, counting only those that may
// have left threads behind. Whatever counts on other threads is void once this has changed.
uint32_t ForkCount();

// A mutex that the child of a fork() finds unlocked, with what it guards in one piece.
template <typename Plain>
class ForkSafe {
 public:
  void lock() { DelayForks(), plain_.lock(); }
  void unlock() { plain_.unlock(), AllowForks(); }
  void lock_shared() { DelayForks(), plain_.lock_shared(); }
  void unlock_shared() { plain_.unlock_shared(), AllowForks(); }

  bool try_lock_until(const auto& time) {
    DelayForks();
    return plain_.try_lock_until(time) || (AllowForks(), false);
  }
  bool try_lock_shared_until(const auto& time) {
    DelayForks();
    return plain_.try_lock_shared_until(time) || (AllowForks(), false);
  }

 private:
  Plain plain_;
};

// For all that outlives one run.
using Mutex = ForkSafe<std::mutex>;

}  // namespace runnel::internal
