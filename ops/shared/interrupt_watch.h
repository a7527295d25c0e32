// Stopping a kernel in the middle of one unit of its loop.
#pragma once

#include <stdexcept>

#include "runnel/ops/kernel_context.h"

namespace runnel::internal {

// ParallelFor heeds a deadline or a cancellation only between units. Where one unit can take time
// in the product of two sizes, it reports its progress to a watch. Each thread needs its own.
class InterruptWatch {
 public:
  explicit InterruptWatch(const KernelContext& context) : context_(context) {}

  // Notes about so much work. Throws if the run must stop, as ParallelFor does; the run then ends
  // with the error of KernelContext::CheckInterrupt.
  void Spend(double nanoseconds) {
    unwatched_ += nanoseconds;
    if (unwatched_ < kNanosecondsBetweenLooks) [[likely]] {
      return;
    }
    unwatched_ = 0;
    if (!context_.CheckInterrupt().ok()) throw std::runtime_error("interrupted");
  }

 private:
  static constexpr double kNanosecondsBetweenLooks = 1e6;

  const KernelContext& context_;
  double unwatched_ = 0;
};

}  // namespace runnel::internal
