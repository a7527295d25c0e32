#include "runnel/executor/planning/partition.h"

#include <algorithm>

#include "runnel/base/interruption.h"
#include "runnel/executor/threads/team.h"

namespace runnel::internal {
namespace {

// Steps that could run apart are still joined up to this size, against which a task's cost is
// small. Larger tasks would leave a thread idle at the end of a run of a hundred microseconds.
constexpr double kSmallTaskNanoseconds = 6000;
// Spawning a task and bringing its inputs to another core; and getting the other threads going.
constexpr double kTaskOverheadNanoseconds = 1000;
constexpr double kRunOverheadNanoseconds = 5000;
// Tasks reuse less memory than steps in order do, so they must promise more than a tie.
constexpr double kRequiredSpeedup = 1.2;

// A run of consecutive steps. Since the steps are in dependency order, the runs can form no cycle.
struct Group {
  int begin = 0;
  std::vector<int> predecessors;  // Sorted.
  double work = 0;                // On one thread.
  double time = 0;                // With the large steps split.
  int open_edges = 0;             // To steps that are not in it yet.
};

// `sources` are the other groups that the step depends on, and `edges` its edges from `group`. A
// step never joins where that could make long work wait for other long work that it does not need.
bool ShouldJoin(const Group& group, const PreparedStep& step, const std::vector<int>& sources,
                int edges) {
  const bool small = group.work + step.nanoseconds <= kSmallTaskNanoseconds;
  if (edges == 0) return small && sources == group.predecessors;
  const bool only_successor = edges == group.open_edges;
  const bool waits_for_no_more = std::ranges::all_of(
      sources, [&](int source) { return std::ranges::binary_search(group.predecessors, source); });
  return small ? only_successor || waits_for_no_more : only_successor && waits_for_no_more;
}

std::vector<Group> GroupSteps(const std::vector<PreparedStep>& steps, int num_threads,
                              std::vector<int>& group_of_step) {
  std::vector<int> num_successors(steps.size());
  for (const PreparedStep& step : steps) {
    for (const int predecessor : step.predecessors) ++num_successors[predecessor];
  }
  std::vector<Group> groups;
  std::vector<int> sources;
  for (int i = 0; i < std::ssize(steps); ++i) {
    StopIfInterrupted();
    const int last = static_cast<int>(groups.size()) - 1;
    int edges = 0;
    sources.clear();
    for (const int predecessor : steps[i].predecessors) {
      const int source = group_of_step[predecessor];
      if (source == last) {
        ++edges;
      } else if (sources.empty() || sources.back() != source) {
        sources.push_back(source);
      }
    }
    if (last >= 0 && ShouldJoin(groups.back(), steps[i], sources, edges)) {
      std::vector<int>& all = groups.back().predecessors;
      for (const int source : sources) {
        const auto place = std::ranges::lower_bound(all, source);
        if (place == all.end() || *place != source) all.insert(place, source);
      }
      groups.back().open_edges -= edges;
    } else {
      if (edges > 0) sources.push_back(last);
      groups.push_back({.begin = i, .predecessors = sources});
    }
    groups.back().work += steps[i].nanoseconds;
    groups.back().time += SplitTime(steps[i], num_threads);
    groups.back().open_edges += num_successors[i];
    group_of_step.push_back(static_cast<int>(groups.size()) - 1);
  }
  return groups;
}

// For each group, the time from its start to the end of the run, given threads without limit.
std::vector<double> LongestPaths(const std::vector<Group>& groups) {
  std::vector<double> paths(groups.size());
  for (size_t i = groups.size(); i-- > 0;) {
    paths[i] += groups[i].time + kTaskOverheadNanoseconds;
    for (const int source : groups[i].predecessors)
      paths[source] = std::max(paths[source], paths[i]);
  }
  return paths;
}

bool TasksPay(const std::vector<Group>& groups, const std::vector<double>& paths, int num_threads) {
  double in_order = 0;
  double work = 0;
  for (const Group& group : groups) {
    in_order += group.time;
    work += group.work + kTaskOverheadNanoseconds;
  }
  const double as_tasks =
      kRunOverheadNanoseconds + std::max(work / num_threads, std::ranges::max(paths));
  return as_tasks * kRequiredSpeedup < in_order;
}

}  // namespace

double SplitTime(const PreparedStep& step, int num_threads) {
  return step.splits ? step.nanoseconds / Team::ThreadsFor(step.nanoseconds, num_threads)
                     : step.nanoseconds;
}

Partition::Partition(const std::vector<PreparedStep>& steps, int num_threads) {
  if (num_threads < 2 || steps.size() < 2) return;
  const std::vector<Group> groups = GroupSteps(steps, num_threads, task_of_step_);
  const std::vector<double> paths = LongestPaths(groups);
  if (!TasksPay(groups, paths, num_threads)) return;

  const int count = static_cast<int>(groups.size());
  tasks_.resize(count);
  ancestry_.resize(count);
  for (int i = 0; i < count; ++i) {
    tasks_[i].begin = groups[i].begin;
    tasks_[i].end = i + 1 < count ? groups[i + 1].begin : static_cast<int>(steps.size());
    tasks_[i].num_predecessors = static_cast<int>(groups[i].predecessors.size());
    if (groups[i].predecessors.empty()) first_tasks_.push_back(i);
    auto& [near, all_before] = ancestry_[i];
    near[0] = true;
    for (const int source : groups[i].predecessors) {
      tasks_[source].successors.push_back(i);
      near |= ancestry_[source].near << (i - source);
      all_before = std::max(all_before, ancestry_[source].all_before);
    }
    while (all_before <= i && i - all_before < kWindow && near[i - all_before]) ++all_before;
  }
  const auto longest_first = [&](int a, int b) {
    return std::pair(-paths[a], a) < std::pair(-paths[b], b);
  };
  std::ranges::sort(first_tasks_, longest_first);
  for (Task& task : tasks_) std::ranges::sort(task.successors, longest_first);
}

bool Partition::Precedes(int earlier, int later) const {
  if (tasks_.empty()) return true;
  const Ancestry& ancestry = ancestry_[task_of_step_[later]];
  const int distance = task_of_step_[later] - task_of_step_[earlier];
  return task_of_step_[earlier] < ancestry.all_before ||
         (distance < kWindow && ancestry.near[distance]);
}

}  // namespace runnel::internal
