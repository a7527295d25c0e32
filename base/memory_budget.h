// A limit on the buffers that one session holds.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

#include "runnel/base/status.h"

namespace runnel::internal {

// Thread-safe. Make it with std::make_shared: each buffer that it counts keeps it alive.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  // While it lives, what the calling thread allocates counts against `budget`, which may be null.
  class Scope {
   public:
    explicit Scope(MemoryBudget* budget);
    // Joins the scope of another thread, to help with its kernel.
    explicit Scope(Scope& leader);
    ~Scope();

    // The calling thread's innermost. Outside all others it is one with no budget.
    static Scope& Current();

   private:
    friend MemoryBudget;
    friend void AnnounceText(size_t bytes);
    friend void ForgetAnnouncedText();

    Scope() = default;

    MemoryBudget* const budget_ = nullptr;
    std::atomic<size_t> announced_text_ = 0;
    Scope* const outer_ = nullptr;
  };

  // `reclaim` frees what is kept only for speed. It is called before a request is refused.
  MemoryBudget(size_t limit, std::function<void()> reclaim)
      : limit_(limit), reclaim_(std::move(reclaim)) {}

  // The calling thread's, or null.
  static MemoryBudget* Current();

  [[nodiscard]] bool Take(size_t bytes);
  void Give(size_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  bool TakeIfFree(size_t bytes);

  const size_t limit_;
  const std::function<void()> reclaim_;
  std::atomic<size_t> used_ = 0;
};

// Whether `bytes` more would fit the machine and the calling thread's budget. Ask before making
// anything but a Buffer whose size a graph can multiply: with overcommit, malloc grants more than
// the machine has, and the first write kills the process.
bool HasRoomFor(size_t bytes);

// RESOURCE_EXHAUSTED: "`what` needs `bytes` bytes", and how the calling thread's budget stands.
absl::Status OutOfMemory(absl::string_view what, size_t bytes);

// OutOfMemory unless HasRoomFor `count` things of `bytes_each`.
absl::Status CheckRoomFor(absl::string_view what, size_t count, size_t bytes_each = 1);

// The text of strings is not in their tensor's buffer. A kernel that can make much more of it than
// it was given announces each piece before making it. Throws std::bad_alloc once there is no room
// for all that the kernel has announced.
void AnnounceText(size_t bytes);
// For when that text has been freed, or is counted in another way.
void ForgetAnnouncedText();

}  // namespace runnel::internal
