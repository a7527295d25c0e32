#include "runnel/executor/running/scheduler.h"

#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"

namespace runnel::internal {
namespace {

class Scheduler {
 public:
  Scheduler(const Plan& plan, PlanRunner& runner, RunControl& control)
      : plan_(plan), runner_(runner), control_(control), arrivals_(plan.tasks.size()) {}

  // Inside ThreadPool::Execute, which then waits for the other tasks.
  void Begin() noexcept {
    Guard([&] {
      for (size_t i = 1; i < plan_.first_tasks.size(); ++i) Spawn(plan_.first_tasks[i]);
      RunFrom(plan_.first_tasks[0]);
    });
  }

  absl::Status Outcome() const {
    return Guarded([&]() -> absl::Status {
      if (exception_) std::rethrow_exception(exception_);
      return error_;
    });
  }

 private:
  static constexpr int kNone = -1;

  // Steps catch their own exceptions, but a spawn or a message may find no memory.
  template <typename Work>
  void Guard(Work work) noexcept {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) exception_ = std::current_exception();
    }
  }

  void Spawn(int task) {
    const auto run = [](void* erased, int index) noexcept {
      Scheduler& self = *static_cast<Scheduler*>(erased);
      self.Guard([&] { self.RunFrom(index); });
    };
    control_.pool().Spawn(run, this, task);
  }

  // Runs a task, then goes on with the most urgent successor that it made ready.
  void RunFrom(int index) {
    const MemoryBudget::Scope scope(budget_);
    std::unique_ptr<Team> team;
    RunContext context(control_, team);
    while (index != kNone && !failed_.load(std::memory_order_relaxed)) {
      const Task& task = plan_.tasks[index];
      if (absl::Status status = runner_.RunSteps(task.begin, task.end, context); !status.ok()) {
        if (!failed_.exchange(true)) error_ = std::move(status);
        return;
      }
      index = kNone;
      for (const int successor : task.successors) {
        if (!Arrive(successor)) continue;
        index == kNone ? void(index = successor) : Spawn(successor);
      }
    }
  }

  // Whether the task's last predecessor has now ended.
  bool Arrive(int task) {
    const int needed = plan_.tasks[task].num_predecessors;
    return needed == 1 || arrivals_[task].fetch_add(1, std::memory_order_acq_rel) + 1 == needed;
  }

  const Plan& plan_;
  PlanRunner& runner_;
  RunControl& control_;
  MemoryBudget* const budget_ = MemoryBudget::Current();
  std::vector<std::atomic<int>> arrivals_;
  std::atomic<bool> failed_ = false;  // Whoever sets it writes one of the next two.
  absl::Status error_;
  std::exception_ptr exception_;
};

}  // namespace

absl::Status RunTasks(const Plan& plan, PlanRunner& runner, RunContext& context) {
  context.RestTeam();
  Scheduler scheduler(plan, runner, context.control());
  if (context.control().pool().TryExecute([&] { scheduler.Begin(); })) return scheduler.Outcome();
  return runner.RunSteps(0, static_cast<int>(plan.steps.size()), context);
}

}  // namespace runnel::internal
