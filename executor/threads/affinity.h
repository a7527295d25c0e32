#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace runnel::internal {

// The CPUs on which a thread may run at present.
class Affinity {
 public:
  static Affinity OfCaller() { return Affinity(0); }
  static Affinity OfMainThread() { return Affinity(getpid()); }

  // All the machine's, if the system does not tell.
  int count() const {
    const int count = CPU_COUNT_S(sizeof(sets_), sets_.data());
    return count > 0 ? count : std::max<int>(sysconf(_SC_NPROCESSORS_ONLN), 1);
  }

  bool operator==(const Affinity& other) const {
    return CPU_EQUAL_S(sizeof(sets_), sets_.data(), other.sets_.data());
  }

 private:
  explicit Affinity(pid_t thread) { sched_getaffinity(thread, sizeof(sets_), sets_.data()); }

  std::array<cpu_set_t, 8> sets_ = {};  // Linux has at most 8,192 CPUs.
};

}  // namespace runnel::internal
