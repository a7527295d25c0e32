#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runnel/base/interruption.h"
#include "runnel/executor/options.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/executor/profile.h"
#include "runnel/executor/threads/team.h"
#include "runnel/ops/kernel/file_parts.h"

namespace runnel::internal {

// Makes the calling thread's planning obey `options`, which must outlive the scope.
InterruptScope WatchPlanning(const RunOptions& options);

// What all the threads of one run share: its options, its threads, its profile, and the checkpoints
// that it has written.
class RunControl {
 public:
  RunControl(const ThreadPool& pool, const RunOptions& options, Profile* profile)
      : pool_(pool), options_(options), profile_(profile) {}

  const ThreadPool& pool() const { return pool_; }
  const RunOptions& options() const { return options_; }
  bool is_interruptible() const { return options_.deadline || options_.cancellation; }
  bool is_profiled() const { return profile_ != nullptr; }

  absl::Status CheckInterrupt() const;

  static int64_t NowNanoseconds();
  // Adds an event that began at `start_ns` and ends now, on the calling thread.
  void Record(const StepOrigin& origin, int64_t start_ns, bool is_assist);

  RunParts& parts();

 private:
  const ThreadPool& pool_;
  const RunOptions& options_;
  Profile* profile_;
  std::mutex mutex_;
  std::unique_ptr<RunParts> parts_;  // Made on first use.
};

// The environment of the kernels that one thread runs, one after another.
class RunContext final : public RunEnvironment, public RunParts::Keeper {
 public:
  // An iteration that runs beside others of its loop. It has only its own thread.
  struct Iteration {
    const std::atomic<int64_t>* first_failed;
    int64_t index;
  };

  // `team` is made when a loop first needs it, and is left there for the next run.
  RunContext(RunControl& control, std::unique_ptr<Team>& team, Iteration iteration = {})
      : control_(control), team_(team), iteration_(iteration) {}
  RunContext(const RunContext&) = delete;
  ~RunContext() {
    // ThreadPool::Execute would wait for helpers that rest.
    if (team_) control_.pool().is_inside() ? team_->Disband() : team_->Rest();
  }

  RunControl& control() const { return control_; }
  // The step that other threads' pieces are recorded under, if the run is profiled.
  void set_origin(const StepOrigin* origin) { origin_ = origin; }

  // Lets the team's helpers go to other work.
  void RestTeam() {
    if (team_) team_->Rest();
  }

  // For each round of a loop. An iteration is also stopped once an earlier one has failed: it would
  // never have begun in order, and might never end.
  absl::Status CheckLoopMayGoOn() const {
    if (iteration_.first_failed &&
        iteration_.first_failed->load(std::memory_order_relaxed) < iteration_.index) {
      return absl::CancelledError("an earlier iteration has failed");
    }
    return control_.is_interruptible() ? control_.CheckInterrupt() : absl::OkStatus();
  }

  int num_threads() const override {
    return iteration_.first_failed ? 1 : control_.pool().num_threads();
  }
  // Throws if the run is interrupted, since a kernel cannot go on from half a loop.
  void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) override;
  absl::Status CheckInterrupt() override { return control_.CheckInterrupt(); }
  RunParts& parts() override { return control_.parts(); }

 private:
  RunControl& control_;
  std::unique_ptr<Team>& team_;
  const Iteration iteration_;
  const StepOrigin* origin_ = nullptr;
};

}  // namespace runnel::internal
