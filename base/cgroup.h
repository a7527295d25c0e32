// The limits that Linux control groups, and so containers, set for this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace runnel::internal {

// The tightest limit of the process's group and those above it, in version 1 or 2. Empty if there
// is none, or none can be read. `root` stands before every path, such as "/proc/self/cgroup".
// A quota of CPU time is rounded up to whole CPUs.
std::optional<uint64_t> ReadCgroupCpus(const std::string& root);
std::optional<uint64_t> ReadCgroupMemory(const std::string& root);

// These two read the limits again once they are a tenth of a second old.
// The CPUs that the quota pays for, and at most `cpus`.
int CpusWithinQuota(int cpus);
// The machine's memory or the group's limit, whichever is less.
size_t AvailableMemory();

// For tests: makes those two read under `root`, which must stay valid until the next call.
void SetCgroupRoot(const char* root);

}  // namespace runnel::internal
