// A deadline that passes when the test says so, and that sees each time a run looks at it. For that
// this program has its own std::chrono::steady_clock::now.
#pragma once

#include <cstdint>
#include <limits>

#include "runnel/executor/options.h"

namespace runnel::robustness {

// One at a time. It sees only the looks of the thread that made it, but passes for all threads.
// Times are that thread's processor time, which other programs do not add to.
class StagedDeadline {
 public:
  struct When {
    int64_t look = std::numeric_limits<int64_t>::max();   // It has passed at this look, from 1.
    double seconds = std::numeric_limits<double>::max();  // Or so long after the first.
  };

  explicit StagedDeadline(When when);
  ~StagedDeadline();

  const RunOptions& options() const { return options_; }

  // Counts as a look, so call it when the run has returned.
  void Look();

  int64_t looks() const { return looks_; }
  // From the first look to the last.
  double seconds() const { return last_ - first_; }
  // The most time between two looks in a row.
  double longest_stretch() const { return longest_stretch_; }

 private:
  const When when_;
  const RunOptions options_;
  int64_t looks_ = 0;
  double first_ = 0;
  double last_ = 0;
  double longest_stretch_ = 0;
};

}  // namespace runnel::robustness
