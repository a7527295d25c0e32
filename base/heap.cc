#include "runnel/base/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace runnel::internal {

void AskForHugePages(void* data, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (address + bytes) & ~(kHugePage - 1);
  if (begin < end)
    madvise(static_cast<char*>(data) + (begin - address), end - begin, MADV_HUGEPAGE);
}

// glibc sets both marks by the largest mapped block that has been freed, unless the program has set
// its own with mallopt.
void KeepFreedMemory(size_t bytes) {
  static std::atomic<size_t> largest = 0;
  if (bytes <= largest.load(std::memory_order_relaxed)) return;
  largest.store(bytes, std::memory_order_relaxed);
  void* volatile block = std::malloc(bytes);
  std::free(block);
}

// The freed block stays at the top of the heap, where the small ones are then cut from it.
void ExpectSmallAllocations(size_t bytes) {
  // The huge pages at its two ends are shared with other blocks, and have small pages already.
  if (bytes < 3 * kHugePage) return;
  bytes = std::min(bytes, kMaxExpectedBytes);
  KeepFreedMemory(bytes + kHugePage / 2);
  void* const block = std::malloc(bytes);
  if (block) AskForHugePages(block, bytes);
  std::free(block);
}

}  // namespace runnel::internal
