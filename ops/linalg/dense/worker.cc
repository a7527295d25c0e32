#include "runnel/ops/linalg/dense/worker.h"

#include <new>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/counted_memory.h"

namespace runnel::internal::linalg {

Workspace::~Workspace() {
  for (const Block& block : blocks_) {
    if (block.memory != nullptr) FreeCounted(block.memory);
  }
}

void* Workspace::TakeBlock(size_t index, size_t count, size_t bytes_each) {
  constexpr size_t kAlignment = 64;
  if (count > kMaxElements) throw std::bad_alloc();
  if (index == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[index];
  if (const size_t bytes = count * bytes_each + kAlignment; block.bytes < bytes) {
    if (block.memory != nullptr) FreeCounted(std::exchange(block, {}).memory);
    block = {AllocateCounted(bytes, 1), bytes};
  }
  return static_cast<char*>(block.memory) + -reinterpret_cast<uintptr_t>(block.memory) % kAlignment;
}

void Worker::ForEach(int64_t count, double nanoseconds_each,
                     absl::FunctionRef<void(int64_t)> body) const {
  const auto loop = [&](int64_t begin, int64_t end) {
    for (const int64_t i : Watched(begin, end, nanoseconds_each)) body(i);
  };
  if (threads_ == nullptr) return loop(0, count);
  threads_->ParallelFor(count, nanoseconds_each, loop);
}

}  // namespace runnel::internal::linalg
