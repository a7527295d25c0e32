#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "runnel/base/fork_gate.h"

namespace runnel::internal {

// A std::shared_mutex whose readers queue behind a writer that waits. glibc's lets them pass, so a
// writer waits for as long as they overlap. A thread may not take it twice.
class PlainFairSharedMutex {
 public:
  void lock() {
    const std::lock_guard queue(queue_);
    has_queue_.store(true, std::memory_order_relaxed);
    mutex_.lock();
    has_queue_.store(false, std::memory_order_relaxed);
  }
  void unlock() { mutex_.unlock(); }

  void lock_shared() {
    std::unique_lock queue(queue_, std::defer_lock);
    if (has_queue_.load(std::memory_order_relaxed)) queue.lock();
    mutex_.lock_shared();
  }
  bool try_lock_shared_until(const auto& time) {
    std::unique_lock queue(queue_, std::defer_lock);
    if (has_queue_.load(std::memory_order_relaxed) && !queue.try_lock_until(time)) return false;
    return mutex_.try_lock_shared_until(time);
  }
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::shared_timed_mutex mutex_;
  std::timed_mutex queue_;
  std::atomic<bool> has_queue_ = false;
};

using FairSharedMutex = ForkSafe<PlainFairSharedMutex>;

}  // namespace runnel::internal
