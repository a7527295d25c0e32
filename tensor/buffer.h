// The reference-counted memory behind tensors, arenas and packed weights.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace runnel::internal {

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

constexpr size_t AlignUp(size_t bytes) { return (bytes + kAlignment - 1) & ~(kAlignment - 1); }

// A shared pointer to bytes. Copies may be used and destroyed on different threads.
class Buffer {
 public:
  // Runs when the last reference goes, before the memory is freed.
  using Cleanup = void (*)(void* data, size_t bytes);

  // Uninitialised bytes, aligned to kAlignment. Null if there is not enough memory.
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

 private:
  // Stands directly before the data.
  struct Header {
    std::atomic<int64_t> references;
    std::atomic<uint64_t> id;
    size_t bytes;
    Cleanup cleanup;
    void* allocation;
  };

  void Release();

  Header* header_ = nullptr;
};

}  // namespace runnel::internal
