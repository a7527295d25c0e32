#include "runnel/tensor/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

namespace runnel::internal {
namespace {

constexpr uintptr_t kHugePage = uintptr_t{2} << 20;

// With overcommit, malloc can grant more than the machine has, and the first write kills the
// process.
bool ExceedsMachine(size_t bytes) {
  static const size_t machine_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes > machine_bytes;
}

// Huge pages save a fault for every 4 KB on first touch, and TLB misses ever after.
void AskForHugePages(char* data, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (address + bytes) & ~(kHugePage - 1);
  if (begin < end) madvise(data + (begin - address), end - begin, MADV_HUGEPAGE);
}

}  // namespace

Buffer Buffer::Allocate(size_t bytes, Cleanup cleanup) {
  Buffer buffer;
  if (bytes >= kHugePage && ExceedsMachine(bytes)) return buffer;
  // Aligning by hand keeps small buffers on malloc's fast path, which aligned_alloc leaves.
  auto* allocation = static_cast<char*>(std::malloc(sizeof(Header) + kAlignment + bytes));
  if (allocation == nullptr) return buffer;
  const auto address = reinterpret_cast<uintptr_t>(allocation);
  char* data = allocation + (AlignUp(address + sizeof(Header)) - address);
  if (bytes >= kHugePage) AskForHugePages(data, bytes);
  buffer.header_ = new (data - sizeof(Header)) Header{1, 0, bytes, cleanup, allocation};
  return buffer;
}

void Buffer::Release() {
  if (!unique() && header_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (header_->cleanup) header_->cleanup(data(), header_->bytes);
  std::free(header_->allocation);
}

uint64_t Buffer::id() const {
  if (!header_) return 0;
  static std::atomic<uint64_t> next{1};
  uint64_t unset = 0;
  if (header_->id == unset) header_->id.compare_exchange_strong(unset, next++);
  return header_->id;
}

}  // namespace runnel::internal
