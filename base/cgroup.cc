#include "runnel/base/cgroup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <new>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace runnel::internal {
namespace {

using Limit = std::optional<uint64_t>;
using Words = std::vector<absl::string_view>;

// Empty if the file cannot be read. These files do not know their size.
std::string Contents(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  const absl::Cleanup closer = [file] { close(file); };
  char block[4096];
  for (ssize_t count; (count = read(file, block, sizeof(block))) > 0;) text.append(block, count);
  return text;
}

// Empty for "max" and -1, which stand for no limit.
Limit Number(absl::string_view text) {
  uint64_t number;
  return absl::SimpleAtoi(text, &number) && number > 0 ? Limit(number) : std::nullopt;
}

bool Lists(absl::string_view list, absl::string_view name) {
  return absl::StrContains(absl::StrCat(",", list, ","), absl::StrCat(",", name, ","));
}

struct Group {
  std::string path;
  bool is_v2 = false;
};

// Lines are "4:cpu,cpuacct:/path" in version 1, and "0::/path" for all the controllers that are
// left to version 2.
std::optional<Group> OwnGroup(const std::string& root, absl::string_view controller) {
  std::optional<Group> group;
  const std::string groups = Contents(root + "/proc/self/cgroup");
  for (const absl::string_view line : absl::StrSplit(groups, '\n')) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    if (Lists(fields[1], controller)) return Group{std::string(fields[2]), false};
    if (fields[1].empty()) group = Group{std::string(fields[2]), true};
  }
  return group;
}

// A path from mountinfo, in which a space is \040, without a slash at its end.
std::string MountPath(absl::string_view field) {
  std::string path;
  absl::CUnescape(absl::StripSuffix(field, "/"), &path);
  return path;
}

// The least that `read` finds in the folder of the process's group and in those above it.
Limit Tightest(const std::string& root, absl::string_view controller,
               Limit (*read)(const std::string& folder, bool is_v2)) {
  const std::optional<Group> group = OwnGroup(root, controller);
  // A group outside the process's cgroup namespace lies below no folder that it can see.
  if (!group || absl::StartsWith(group->path + "/", "/../")) return std::nullopt;
  Limit tightest;
  const std::string mounts = Contents(root + "/proc/self/mountinfo");
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    // "36 27 0:32 /top /mount/point options... - type source controllers"
    const size_t dash = line.find(group->is_v2 ? " - cgroup2 " : " - cgroup ");
    if (dash == line.npos) continue;
    if (!group->is_v2 && !Lists(line.substr(line.rfind(' ') + 1), controller)) continue;
    const Words fields = absl::StrSplit(line.substr(0, dash), ' ');
    if (fields.size() < 5) continue;
    // A container often mounts only its own group, as the top.
    absl::string_view below = absl::StripSuffix(group->path, "/");
    if (!absl::ConsumePrefix(&below, MountPath(fields[3]))) continue;
    if (!below.empty() && below[0] != '/') continue;
    for (;; below = below.substr(0, below.rfind('/'))) {
      const Limit limit = read(absl::StrCat(root, MountPath(fields[4]), below), group->is_v2);
      if (limit && (!tightest || limit < tightest)) tightest = limit;
      if (below.empty()) break;
    }
  }
  return tightest;
}

Limit CpusIn(const std::string& folder, bool is_v2) {
  // Version 2 has the quota and the period in one file.
  const std::string text = Contents(folder + (is_v2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const std::pair<absl::string_view, absl::string_view> words = absl::StrSplit(text, ' ');
  const Limit quota = Number(words.first);
  if (!quota) return std::nullopt;
  const Limit period =
      is_v2 ? Number(words.second) : Number(Contents(folder + "/cpu.cfs_period_us"));
  return period ? Limit((*quota - 1) / *period + 1) : std::nullopt;
}

Limit MemoryIn(const std::string& folder, bool is_v2) {
  return Number(Contents(folder + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes")));
}

constinit std::atomic<const char*> present_root = "";

// A limit as it was a moment ago. Threads that find it old may all read it.
class RecentLimit {
 public:
  constexpr explicit RecentLimit(Limit (*read)(const std::string&)) : read_(read) {}

  uint64_t Get() try {
    const Clock::time_point now = Clock::now();
    // A new process is often moved to a group of its own.
    if (const pid_t process = getpid(); now >= good_until_.load() || process != process_) {
      value_ = read_(present_root.load()).value_or(UINT64_MAX);
      process_ = process;
      good_until_ = now + std::chrono::milliseconds(100);
    }
    return value_;
  } catch (const std::bad_alloc&) {
    return value_;
  }

  void Forget() { process_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  Limit (*const read_)(const std::string&);
  std::atomic<uint64_t> value_ = UINT64_MAX;
  std::atomic<pid_t> process_ = 0;
  std::atomic<Clock::time_point> good_until_ = Clock::time_point();
};

constinit RecentLimit recent_cpus(ReadCgroupCpus);
constinit RecentLimit recent_memory(ReadCgroupMemory);

}  // namespace

Limit ReadCgroupCpus(const std::string& root) { return Tightest(root, "cpu", CpusIn); }
Limit ReadCgroupMemory(const std::string& root) { return Tightest(root, "memory", MemoryIn); }

int CpusWithinQuota(int cpus) {
  return cpus > 1 ? static_cast<int>(std::min<uint64_t>(cpus, recent_cpus.Get())) : cpus;
}

size_t AvailableMemory() {
  static const uint64_t machine_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine_bytes, recent_memory.Get());
}

void SetCgroupRoot(const char* root) {
  present_root = root;
  recent_cpus.Forget();
  recent_memory.Forget();
}

}  // namespace runnel::internal
