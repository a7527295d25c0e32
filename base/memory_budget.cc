#include "runnel/base/memory_budget.h"

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "runnel/base/cgroup.h"
#include "runnel/base/errors.h"
#include "runnel/base/interrupt_watch.h"

namespace runnel::internal {
namespace {

thread_local MemoryBudget::Scope* innermost = nullptr;

}  // namespace

MemoryBudget::Scope::Scope(MemoryBudget* budget)
    : budget_(budget), outer_(std::exchange(innermost, this)) {}
MemoryBudget::Scope::Scope(Scope& leader) : outer_(std::exchange(innermost, &leader)) {}
MemoryBudget::Scope::~Scope() { innermost = outer_; }

MemoryBudget::Scope& MemoryBudget::Scope::Current() {
  if (innermost) return *innermost;
  // Never destroyed, since a destructor that runs later may run a kernel.
  alignas(Scope) thread_local std::byte place[sizeof(Scope)];
  thread_local Scope* const outermost = new (place) Scope;
  return *outermost;
}

MemoryBudget* MemoryBudget::Current() { return innermost ? innermost->budget_ : nullptr; }

bool MemoryBudget::Take(size_t bytes) {
  if (TakeIfFree(bytes)) return true;
  if (bytes > limit_) return false;
  reclaim_();
  return TakeIfFree(bytes);
}

bool MemoryBudget::TakeIfFree(size_t bytes) {
  size_t before = used();
  do {
    if (bytes > limit_ - before) return false;
  } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  return true;
}

bool HasRoomFor(size_t bytes) {
  constexpr size_t kFitsAnyLimit = 8 << 20;  // So a small run never reads the limits.
  if (bytes > kFitsAnyLimit && bytes > AvailableMemory()) return false;
  MemoryBudget* const current = MemoryBudget::Current();
  if (!current) return true;
  if (!current->Take(bytes)) return false;
  current->Give(bytes);
  return true;
}

absl::Status OutOfMemory(absl::string_view what, size_t bytes) {
  const MemoryBudget* const current = MemoryBudget::Current();
  const std::string budget = current ? Text("; the session's memory limit is ", current->limit(),
                                            ", of which ", current->used(), " are in use")
                                     : "";
  return Error(absl::StatusCode::kResourceExhausted, "out of memory: ", what, " needs ", bytes,
               " bytes", budget);
}

absl::Status CheckRoomFor(absl::string_view what, size_t count, size_t bytes_each) {
  size_t bytes;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) bytes = SIZE_MAX;
  return HasRoomFor(bytes) ? absl::OkStatus() : OutOfMemory(what, bytes);
}

void AnnounceText(size_t bytes) {
  constexpr size_t kBatchBytes = 64 << 10;  // Keeps short strings away from the shared count.
  thread_local size_t batch = 0;
  batch += std::min(bytes, SIZE_MAX / 2);
  if (batch < kBatchBytes) return;
  std::atomic<size_t>& announced = MemoryBudget::Scope::Current().announced_text_;
  const size_t more = std::exchange(batch, 0);
  NoteWork(static_cast<double>(more));
  if (HasRoomFor(announced.fetch_add(more, std::memory_order_relaxed) + more)) return;
  announced.store(0, std::memory_order_relaxed);
  throw std::bad_alloc();
}

void ForgetAnnouncedText() {
  MemoryBudget::Scope::Current().announced_text_.store(0, std::memory_order_relaxed);
}

}  // namespace runnel::internal
