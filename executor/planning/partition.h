// Cutting a plan's steps into tasks.
#pragma once

#include <bitset>
#include <vector>

#include "runnel/executor/planning/step_graph.h"

namespace runnel::internal {

class Partition {
 public:
  // Makes no tasks unless `num_threads` would be clearly faster with them than by running the steps
  // in order and splitting only the large ones.
  Partition(const std::vector<PreparedStep>& steps, int num_threads);

  const std::vector<Task>& tasks() const { return tasks_; }
  const std::vector<int>& first_tasks() const { return first_tasks_; }

  // True only if step `earlier`, which is not after `later` in the plan, is sure to have ended
  // before `later` begins, or is `later` itself.
  bool Precedes(int earlier, int later) const;

 private:
  // Ancestry is tracked over this many tasks back, which keeps planning linear.
  static constexpr int kWindow = 512;

  struct Ancestry {
    std::bitset<kWindow> near;  // Bit i: the task i places earlier.
    int all_before = 0;         // Every task with a lower index is an ancestor.
  };

  std::vector<Task> tasks_;
  std::vector<int> first_tasks_;
  std::vector<int> task_of_step_;
  std::vector<Ancestry> ancestry_;
};

// A guess at the step's time, if its kernel may share its loops among `num_threads`.
double SplitTime(const PreparedStep& step, int num_threads);

}  // namespace runnel::internal
