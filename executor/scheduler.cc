#include "runnel/executor/scheduler.h"

#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {
namespace {

class Scheduler {
 public:
  Scheduler(const Plan& plan, PlanRunner& runner, RunControl& control)
      : plan_(plan), runner_(runner), control_(control), arrivals_(plan.tasks.size()) {}

  absl::Status Run() {
    control_.pool().Execute([&] {
      for (size_t i = 1; i < plan_.first_tasks.size(); ++i) Spawn(plan_.first_tasks[i]);
      RunFrom(plan_.first_tasks[0]);
      group_.Wait();
    });
    return error_;
  }

 private:
  static constexpr int kNone = -1;

  void Spawn(int task) {
    group_.Spawn([](void* self, int index) { static_cast<Scheduler*>(self)->RunFrom(index); }, this,
                 task);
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
  TaskGroup group_;
  std::atomic<bool> failed_ = false;
  absl::Status error_;
};

}  // namespace

absl::Status RunTasks(const Plan& plan, PlanRunner& runner, RunControl& control) {
  return Scheduler(plan, runner, control).Run();
}

}  // namespace runnel::internal
