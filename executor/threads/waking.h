#pragma once

#include <algorithm>
#include <chrono>

namespace runnel::internal {

// Decides whether work is worth waking other threads for. One takes tens of microseconds to come,
// and then spins for a while in case more follows. So a small graph that is run now and then keeps
// to its caller's thread, while one that is run back to back soon gets help.
class Waking {
 public:
  // Notes that so much work is about to begin. The caller counts as busy until Pause.
  bool IsWorthIt(double nanoseconds, double now = Now()) {
    Advance(now);
    is_busy_ = true;
    return credit_ + nanoseconds >= kWorthNanoseconds;
  }

  void Pause() {
    if (is_busy_) Pause(Now());
  }
  void Pause(double now) {
    Advance(now);
    is_busy_ = false;
  }

 private:
  static constexpr double kWorthNanoseconds = 120e3;

  static double Now() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::nano>(time).count();
  }

  void Advance(double now) {
    // A pause counts for less, since it includes the small steps that a run begins with.
    constexpr double kPauseWeight = -0.25;
    credit_ =
        std::clamp(credit_ + (now - then_) * (is_busy_ ? 1 : kPauseWeight), 0.0, kWorthNanoseconds);
    then_ = now;
  }

  double credit_ = 0;
  double then_ = 0;
  bool is_busy_ = false;
};

}  // namespace runnel::internal
