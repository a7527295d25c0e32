#include "runnel/tensor/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "runnel/tensor/footprint.h"
#include "runnel/tensor/memory_budget.h"
#include "runnel/tensor/poison.h"

namespace runnel::internal {
namespace {

constexpr uintptr_t kHugePage = uintptr_t{2} << 20;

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
  if (bytes >= kHugePage && !HasRoomFor(bytes)) return buffer;
  MemoryBudget* const budget = MemoryBudget::Current();
  if (budget && !budget->Take(bytes)) return buffer;
  // Aligning by hand keeps small buffers on malloc's fast path, which aligned_alloc leaves.
  auto* allocation = static_cast<char*>(std::malloc(sizeof(Header) + kAlignment + bytes));
  if (allocation == nullptr) {
    if (budget) budget->Give(bytes);
    return buffer;
  }
  const auto address = reinterpret_cast<uintptr_t>(allocation);
  char* data = allocation + (AlignUp(address + sizeof(Header)) - address);
  if (bytes >= Footprint::kSmallBytes) Footprint::NoteAllocation(bytes);
  if (bytes >= kHugePage) AskForHugePages(data, bytes);
  buffer.header_ =
      new (data - sizeof(Header)) Header{1, 0, bytes, cleanup, allocation, nullptr, bytes};
  if (budget) buffer.header_->budget = budget->shared_from_this();
  Poison(data + bytes, allocation + sizeof(Header) + kAlignment - data);
  return buffer;
}

void Buffer::Release() {
  if (!unique() && header_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (header_->cleanup) header_->cleanup(data(), header_->bytes);
  LeaveBudget();
  std::free(header_->allocation);
}

bool Buffer::CountOwnedBytes(size_t bytes) const {
  if (!header_ || !header_->budget) return true;
  header_->budget->Give(std::exchange(header_->counted_bytes, header_->bytes) - header_->bytes);
  if (!header_->budget->Take(bytes)) return false;
  header_->counted_bytes += bytes;
  return true;
}

void Buffer::LeaveBudget() const {
  if (!header_ || !header_->budget) return;
  std::exchange(header_->budget, nullptr)->Give(header_->counted_bytes);
}

uint64_t Buffer::id() const {
  if (!header_) return 0;
  uint64_t unset = 0;
  if (header_->id == unset) header_->id.compare_exchange_strong(unset, NewPieceId());
  return header_->id;
}

}  // namespace runnel::internal
