#include "tests/robustness/deadlines/staged_deadline.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>

namespace runnel::robustness {
namespace {

constexpr std::chrono::hours kFarAhead(1000);

thread_local StagedDeadline* watcher = nullptr;
std::atomic<bool> has_passed = false;

std::chrono::nanoseconds Read(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

StagedDeadline::StagedDeadline(When when)
    : when_(when), options_{.deadline = RunOptions::Clock::now() + kFarAhead} {
  watcher = this;
}

StagedDeadline::~StagedDeadline() {
  watcher = nullptr;
  has_passed = false;
}

void StagedDeadline::Look() {
  const double now = std::chrono::duration<double>(Read(CLOCK_THREAD_CPUTIME_ID)).count();
  if (looks_++ == 0) first_ = last_ = now;
  longest_stretch_ = std::max(longest_stretch_, now - last_);
  last_ = now;
  if (looks_ >= when_.look || seconds() >= when_.seconds) has_passed = true;
}

}  // namespace runnel::robustness

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  namespace staged = runnel::robustness;
  if (staged::watcher) staged::watcher->Look();
  return time_point(staged::Read(CLOCK_MONOTONIC) +
                    (staged::has_passed ? 2 : 0) * staged::kFarAhead);
}
