#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace runnel::internal {

// A std::shared_mutex whose readers queue behind a writer that waits. glibc's lets them pass, so a
// writer waits for as long as they overlap. A thread may not take it twice.
class FairSharedMutex {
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
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::shared_mutex mutex_;
  std::mutex queue_;
  std::atomic<bool> has_queue_ = false;
};

}  // namespace runnel::internal
