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

// Stands directly before the bytes that it describes. A Tensor or a Buffer holds each reference.
struct Allocation {
  // Runs when the last reference goes, before the memory is freed.
  using Cleanup = void (*)(void* data, size_t bytes);

  // Uninitialised bytes, aligned to kAlignment, with one reference. Null if there is not enough
  // memory, in the machine or in the calling thread's MemoryBudget.
  static Allocation* Make(size_t bytes, Cleanup cleanup = nullptr);
  // These two take null, and may be called on different threads at once.
  static Allocation* Share(Allocation* allocation) {
    if (allocation) allocation->references.fetch_add(1, std::memory_order_relaxed);
    return allocation;
  }
  static void Drop(Allocation* allocation) {
    if (allocation) allocation->Release();
  }

  void* data() { return this + 1; }
  bool unique() const { return references.load(std::memory_order_acquire) == 1; }
  // A number that no other allocation has had in this process, unlike an address.
  uint64_t Id();

  // These two are for an allocation that no other thread can see. The first counts bytes that the
  // elements own against the budget, if there is one, and says whether they fit.
  [[nodiscard]] bool CountOwnedBytes(size_t owned);
  void LeaveBudget();

  std::atomic<int64_t> references;
  std::atomic<uint64_t> id;  // 0 until it is asked for.
  size_t bytes;
  Cleanup cleanup;
  void* block;  // From malloc.
  std::shared_ptr<MemoryBudget> budget;
  size_t counted_bytes;

 private:
  void Release();
};

// Owns untyped bytes.
class Buffer {
 public:
  // As Allocation::Make.
  static Buffer Allocate(size_t bytes) {
    Buffer buffer;
    buffer.allocation_.reset(Allocation::Make(bytes));
    return buffer;
  }

  explicit operator bool() const { return allocation_ != nullptr; }
  void* data() const { return allocation_ ? allocation_->data() : nullptr; }
  size_t size() const { return allocation_ ? allocation_->bytes : 0; }

 private:
  struct Dropper {
    void operator()(Allocation* allocation) const { Allocation::Drop(allocation); }
  };

  std::unique_ptr<Allocation, Dropper> allocation_;
};

}  // namespace runnel::internal
