#include "runnel/tensor/buffer.h"

#include <cstdlib>
#include <new>

#include "runnel/base/footprint.h"
#include "runnel/base/heap.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/poison.h"

namespace runnel::internal {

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
