#pragma once

#include <algorithm>
#include <chrono>

namespace runnel::internal {

// Decides whether work is worth waking other threads for. One takes tens of microseconds to come,
// and then spins for a while in case more follows. So a small graph that is run now and then keeps
// to its caller's thread, while one that is run back to back soon gets help.
class Waking {
 public:
  // Notes that so much work is about to begin.
  bool IsWorthIt(double nanoseconds, double now = Now()) {
    constexpr double kWorthNanoseconds = 120e3;
    // Time without such work counts against it, but less, since it includes a run's small steps.
    constexpr double kIdleWeight = 0.25;
    const double idle = std::max(0.0, now - busy_until_);
    work_ = std::min(kWorthNanoseconds, std::max(0.0, work_ - kIdleWeight * idle) + nanoseconds);
    busy_until_ = now + nanoseconds;
    return work_ == kWorthNanoseconds;
  }

 private:
  static double Now() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::nano>(time).count();
  }

  double work_ = 0;
  double busy_until_ = 0;
};

}  // namespace runnel::internal
