// The temporary memory and the threads with which one matrix is worked on.
#pragma once

#include <cstddef>
#include <vector>

#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/linalg/matrix_span.h"

namespace runnel::internal::linalg {

// Memory that the matrices of a batch use one after another. Each asks for the same sizes in the
// same order, so only the first allocates, and small ones never do.
class Workspace {
 public:
  // How much has been taken.
  struct Level {
    uint32_t near_bytes = 0;
    uint32_t blocks = 0;
  };

  // Aligned to 64. Throws std::bad_alloc if the session has no room.
  void* Take(Level& level, size_t count, size_t bytes_each) {
    if (count > (sizeof(near_) - level.near_bytes) / bytes_each) {
      return TakeBlock(level.blocks++, count, bytes_each);
    }
    void* const memory = near_ + level.near_bytes;
    level.near_bytes += (count * bytes_each + 63) & ~size_t{63};
    return memory;
  }

  Workspace() {}  // Unlike the default, this never fills `near_` with zeros.
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

 private:
  struct Block {
    void* memory = nullptr;
    size_t bytes = 0;
  };

  void* TakeBlock(size_t index, size_t count, size_t bytes_each);

  alignas(64) char near_[8192];
  std::vector<Block> blocks_;
};

// Pass it by value: what a function takes from its copy is free again once that has returned.
class Worker {
 public:
  // With no `threads`, all is done on the calling thread.
  Worker(Workspace& workspace, const KernelContext* threads)
      : workspace_(&workspace), threads_(threads) {}
  // One that has neither threads nor memory, for a product within a parallel loop.
  Worker() = default;

  // These are uninitialised.
  template <typename T>
  T* Vector(int64_t count) {
    return static_cast<T*>(workspace_->Take(level_, count, sizeof(T)));
  }
  template <typename T>
  MatrixSpan<T> Matrix(int64_t rows, int64_t columns) {
    // Long rows begin on cache lines, and an odd count of those spreads a column over all sets.
    constexpr int64_t kLine = 64 / sizeof(T);
    const int64_t stride =
        columns < 2 * kLine ? columns : ((columns + kLine - 1) / kLine | 1) * kLine;
    int64_t count = 0;
    if (__builtin_mul_overflow(rows, stride, &count)) count = INT64_MAX;
    return {Vector<T>(count), rows, columns, stride};
  }

  // Calls body(i) for each i below `count`, perhaps side by side, and notes the work. The body must
  // not use this worker.
  void ForEach(int64_t count, double nanoseconds_each, absl::FunctionRef<void(int64_t)> body) const;

 private:
  Workspace* workspace_ = nullptr;
  const KernelContext* threads_ = nullptr;
  Workspace::Level level_;
};

}  // namespace runnel::internal::linalg
