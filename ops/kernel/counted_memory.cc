#include "runnel/ops/kernel/counted_memory.h"

#include <cstdlib>
#include <new>

#include "runnel/base/footprint.h"
#include "runnel/base/memory_budget.h"

namespace runnel::internal {
namespace {

// Stands directly before the data.
struct alignas(std::max_align_t) Header {
  MemoryHold hold;
};

}  // namespace

MemoryHold::MemoryHold(size_t count, size_t bytes_each) {
  constexpr size_t kFitsAnyMachine = 1 << 20;
  if (__builtin_mul_overflow(count, bytes_each, &bytes_) ||
      (bytes_ > kFitsAnyMachine && !HasRoomFor(bytes_))) {
    throw std::bad_alloc();
  }
  Footprint::NoteAllocation(bytes_);
  MemoryBudget* const budget = MemoryBudget::Current();
  if (!budget) return;
  if (!budget->Take(bytes_)) throw std::bad_alloc();
  budget_ = budget->shared_from_this();
}

MemoryHold::~MemoryHold() {
  if (budget_) budget_->Give(bytes_);
}

void* AllocateCounted(size_t count, size_t bytes_each) {
  MemoryHold hold(count, bytes_each);
  void* const memory = std::malloc(sizeof(Header) + hold.bytes());
  if (!memory) throw std::bad_alloc();
  return new (memory) Header{std::move(hold)} + 1;
}

void FreeCounted(void* data) {
  Header* const header = static_cast<Header*>(data) - 1;
  header->~Header();
  std::free(header);
}

}  // namespace runnel::internal
