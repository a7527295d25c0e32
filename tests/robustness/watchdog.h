#pragma once

#include <string>

#include "runnel/executor/options.h"

namespace runnel::robustness {

// While one lives, a crash or a sanitizer's report is followed by `description`, and a hang ends
// the process in the same way. Time is the processor's, so a busy machine changes nothing.
class Watchdog {
 public:
  explicit Watchdog(std::string description);
  ~Watchdog();

  // Is cancelled long before a hang would be reported. For graphs that may rightly loop for ever.
  const Cancellation& patience() const { return patience_; }

 private:
  static void Install();
  static void OnTick(int signal);
  static void PrintDescription();

  const std::string description_;
  Cancellation patience_;
  std::atomic<int> ticks_ = 0;
};

}  // namespace runnel::robustness
