#include "runnel/tensor/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "runnel/base/footprint.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/poison.h"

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

Allocation* Allocation::Make(size_t bytes, Cleanup cleanup) {
  if (bytes >= kHugePage && !HasRoomFor(bytes)) return nullptr;
  MemoryBudget* const budget = MemoryBudget::Current();
  if (budget && !budget->Take(bytes)) return nullptr;
  // Aligning by hand keeps small buffers on malloc's fast path, which aligned_alloc leaves.
  auto* block = static_cast<char*>(std::malloc(sizeof(Allocation) + kAlignment + bytes));
  if (block == nullptr) {
    if (budget) budget->Give(bytes);
    return nullptr;
  }
  const auto address = reinterpret_cast<uintptr_t>(block);
  char* data = block + (AlignUp(address + sizeof(Allocation)) - address);
  if (bytes >= Footprint::kSmallBytes) Footprint::NoteAllocation(bytes);
  if (bytes >= kHugePage) AskForHugePages(data, bytes);
  auto* allocation =
      new (data - sizeof(Allocation)) Allocation{1, 0, bytes, cleanup, block, nullptr, bytes};
  if (budget) allocation->budget = budget->shared_from_this();
  Poison(data + bytes, block + sizeof(Allocation) + kAlignment - data);
  return allocation;
}

void Allocation::Release() {
  if (!unique() && references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (cleanup) cleanup(data(), bytes);
  LeaveBudget();
  std::free(block);
}

bool Allocation::CountOwnedBytes(size_t owned) {
  if (!budget) return true;
  budget->Give(std::exchange(counted_bytes, bytes) - bytes);
  if (!budget->Take(owned)) return false;
  counted_bytes += owned;
  return true;
}

void Allocation::LeaveBudget() {
  if (budget) std::exchange(budget, nullptr)->Give(counted_bytes);
}

uint64_t Allocation::Id() {
  uint64_t unset = 0;
  if (id == unset) id.compare_exchange_strong(unset, NewPieceId());
  return id;
}

}  // namespace runnel::internal
