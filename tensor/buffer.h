// The reference-counted memory behind tensors, arenas and packed weights.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace runnel::internal {

class MemoryBudget;

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

constexpr size_t AlignUp(size_t bytes) { return (bytes + kAlignment - 1) & ~(kAlignment - 1); }

// A shared pointer to bytes. Copies may be used and destroyed on different threads.
class Buffer {
 public:
  // Runs when the last reference goes, before the memory is freed.
  using Cleanup = void (*)(void* data, size_t bytes);

  // Uninitialised bytes, aligned to kAlignment. Null if there is not enough memory, in the machine
  // or in the calling thread's MemoryBudget.
  static Buffer Allocate(size_t bytes, Cleanup cleanup = nullptr);

  Buffer() = default;
  Buffer(const Buffer& other) : header_(other.header_) {
    if (header_) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Buffer() {
    if (header_) Release();
  }

  explicit operator bool() const { return header_ != nullptr; }
  bool operator==(const Buffer& other) const = default;

  void* data() const { return header_ ? header_ + 1 : nullptr; }
  size_t size() const { return header_ ? header_->bytes : 0; }
  bool unique() const {
    return header_ && header_->references.load(std::memory_order_acquire) == 1;
  }
  // A number that no other buffer has had in this process, unlike an address. 0 if null.
  uint64_t id() const;

  // These two are for a buffer that no other thread can see. The first counts `bytes` that the
  // elements own against the buffer's budget, if it has one, and says whether they fit.
  [[nodiscard]] bool CountOwnedBytes(size_t bytes) const;
  void LeaveBudget() const;

 private:
  // Stands directly before the data.
  struct Header {
    std::atomic<int64_t> references;
    std::atomic<uint64_t> id;
    size_t bytes;
    Cleanup cleanup;
    void* allocation;
    std::shared_ptr<MemoryBudget> budget;
    size_t counted_bytes;
  };

  void Release();

  Header* header_ = nullptr;
};

}  // namespace runnel::internal
