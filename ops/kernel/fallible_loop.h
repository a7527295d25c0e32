// A parallel loop whose units may fail.
#pragma once

#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "runnel/ops/kernel/kernel_context.h"

namespace runnel::internal {

// As KernelContext::ParallelFor, where `body` stops at the first unit of its range that fails.
// Gives the error of the lowest such unit, so the message does not depend on the threads.
inline absl::Status FallibleParallelFor(
    const KernelContext& c, int64_t count, double nanoseconds_each,
    absl::FunctionRef<absl::Status(int64_t begin, int64_t end)> body) {
  std::mutex mutex;
  int64_t first_failed = count;
  absl::Status error;
  c.ParallelFor(count, nanoseconds_each, [&](int64_t begin, int64_t end) {
    absl::Status status = body(begin, end);
    if (status.ok()) return;
    const std::lock_guard lock(mutex);
    if (begin > first_failed) return;
    first_failed = begin;
    error = std::move(status);
  });
  return error;
}

}  // namespace runnel::internal
