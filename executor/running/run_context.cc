#include "runnel/executor/running/run_context.h"

#include <limits>
#include <optional>
#include <thread>

#include "runnel/base/interruption.h"

namespace runnel::internal {
namespace {

// How much work may pass between two looks at the deadline. Kernels guess their work, and may take
// ten times as long on memory that is not in the cache.
constexpr double kInterruptNanoseconds = 2e5;

absl::Status CheckOptions(const RunOptions& options) {
  if (options.cancellation && options.cancellation->IsCancelled()) {
    return absl::CancelledError("the run was cancelled");
  }
  if (options.deadline && RunOptions::Clock::now() >= *options.deadline) {
    return absl::DeadlineExceededError("the run timed out: its deadline has passed");
  }
  return absl::OkStatus();
}

}  // namespace

InterruptScope WatchPlanning(const RunOptions& options) {
  if (!options.deadline && !options.cancellation) return InterruptScope(nullptr);
  return InterruptScope([&options] { return CheckOptions(options); });
}

absl::Status RunControl::CheckInterrupt() const { return CheckOptions(options_); }

int64_t RunControl::NowNanoseconds() {
  return std::chrono::nanoseconds(RunOptions::Clock::now().time_since_epoch()).count();
}

void RunControl::Record(const StepOrigin& origin, int64_t start_ns, bool is_assist) {
  const int64_t duration_ns = NowNanoseconds() - start_ns;
  const std::lock_guard lock(mutex_);
  profile_->events.push_back({origin.name, origin.schema->name, pool_.CurrentThread(), start_ns,
                              duration_ns, is_assist ? 0 : origin.flops, is_assist});
}

RunParts& RunControl::parts() {
  const std::lock_guard lock(mutex_);
  if (!parts_) parts_ = std::make_unique<RunParts>();
  return *parts_;
}

void RunContext::ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) {
  const double total = static_cast<double>(count) * nanoseconds_each;
  // A kernel turns the watch off for a loop that must not be left half done.
  const bool can_stop = control_.is_interruptible() && InterruptScope::IsWatching();
  const bool must_watch = can_stop && total > kInterruptNanoseconds;
  const bool is_alone = Team::ThreadsFor(total, num_threads()) == 1 && !must_watch;
  if ((is_alone && !Team::TurnsAround(total)) || (team_ && team_->is_busy())) return body(0, count);
  if (!team_) team_ = std::make_unique<Team>(control_.pool(), num_threads());
  const double max_piece = must_watch ? kInterruptNanoseconds : std::numeric_limits<double>::max();
  if (!can_stop && !origin_) return team_->Run(count, nanoseconds_each, max_piece, body);

  const std::thread::id leader = std::this_thread::get_id();
  team_->Run(count, nanoseconds_each, max_piece, [&](int64_t begin, int64_t end) {
    std::optional<InterruptScope> watch;
    if (can_stop) watch.emplace([this] { return CheckInterrupt(); });
    if (must_watch) StopIfInterrupted();
    const int64_t start_ns = origin_ ? RunControl::NowNanoseconds() : 0;
    body(begin, end);
    if (origin_ && std::this_thread::get_id() != leader) control_.Record(*origin_, start_ns, true);
  });
}

}  // namespace runnel::internal
