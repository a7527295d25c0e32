// The limits of control groups, read from a mock of /proc and /sys.

#include "runnel/base/cgroup.h"

#include "runnel/executor/threads/affinity.h"
#include "runnel/executor/threads/thread_pool.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::test {
namespace {

using internal::ReadCgroupCpus;
using internal::ReadCgroupMemory;

class Cgroup : public InScratchFolder {
 protected:
  ~Cgroup() override { internal::SetCgroupRoot(""); }

  static void Set(const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(file.parent_path());
    Put(file, text + "\n");
  }
  static void UseVersion2(const std::string& group) {
    Set("proc/self/cgroup", "0::" + group);
    Set("proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  }
};

TEST_F(Cgroup, Version2TakesTheTightestLimitAboveTheProcess) {
  UseVersion2("/pod/app");
  Set("groups/pod/app/cpu.max", "max 100000");
  Set("groups/pod/cpu.max", "250000 100000");
  Set("groups/pod/app/memory.max", "1000");
  Set("groups/pod/memory.max", "2000");
  Set("groups/other/memory.max", "5");
  EXPECT_EQ(ReadCgroupCpus("."), 3);
  EXPECT_EQ(ReadCgroupMemory("."), 1000);
}

TEST_F(Cgroup, ANamespaceHasItsLimitsAtTheTop) {
  UseVersion2("/");
  Set("groups/cpu.max", "5000 100000");
  Set("groups/memory.max", "max");
  EXPECT_EQ(ReadCgroupCpus("."), 1);
  EXPECT_EQ(ReadCgroupMemory("."), std::nullopt);
  UseVersion2("/../elsewhere");
  EXPECT_EQ(ReadCgroupCpus("."), std::nullopt);
}

TEST_F(Cgroup, Version1HasAMountForEachControllerWhichMayShowOnlyAPart) {
  Set("proc/self/cgroup", "5:cpuset:/x\n4:memory:/box/a:b\n3:cpu,cpuacct:/box/job\n0::/");
  Set("proc/self/mountinfo",
      "31 22 0:27 / /sets rw - cgroup cgroup rw,cpuset\n"
      "32 22 0:28 /bo /wrong rw - cgroup cgroup rw,cpu,cpuacct\n"
      "33 22 0:28 /box /cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
      "34 22 0:29 / /memory rw - cgroup cgroup rw,memory\n"
      "35 22 0:30 / /unified rw - cgroup2 cgroup2 rw");
  Set("cpu time/job/cpu.cfs_quota_us", "-1");
  Set("cpu time/cpu.cfs_quota_us", "200000");
  Set("cpu time/cpu.cfs_period_us", "50000");
  Set("memory/box/a:b/memory.limit_in_bytes", "9223372036854771712");
  Set("memory/box/memory.limit_in_bytes", "4096");
  EXPECT_EQ(ReadCgroupCpus("."), 4);
  EXPECT_EQ(ReadCgroupMemory("."), 4096);
}

TEST_F(Cgroup, WhatCannotBeReadIsNoLimit) {
  EXPECT_EQ(ReadCgroupCpus("."), std::nullopt);
  UseVersion2("/");
  for (const char* text : {"", "lots", "100000", "100000 0"}) {
    Set("groups/cpu.max", text);
    EXPECT_EQ(ReadCgroupCpus("."), std::nullopt) << text;
  }
}

TEST_F(Cgroup, TheQuotaSetsTheDefaultThreadCountOnly) {
  AllowManyThreads();
  UseVersion2("/");
  internal::SetCgroupRoot(".");
  EXPECT_EQ(internal::ThreadPool({}).num_threads(),
            std::min(internal::Affinity::OfCaller().count(), kManyThreads));
  Set("groups/cpu.max", "100000 100000");
  internal::SetCgroupRoot(".");
  EXPECT_EQ(internal::ThreadPool({}).num_threads(), 1);
  EXPECT_EQ(internal::ThreadPool({.num_threads = 3}).num_threads(), 3);
}

TEST_F(Cgroup, ATensorPastTheMemoryLimitIsRefused) {
  UseVersion2("/");
  Set("groups/memory.max", "33554432");
  internal::SetCgroupRoot(".");
  TestGraph g;
  const Endpoint large = g.Add("Fill", {g.Ints({9 << 20}), g.Feed(Tensor(1.f))});
  RUNNEL_EXPECT_ERROR(g.Run({large}), "RESOURCE_EXHAUSTED", "37748736 bytes");
  RUNNEL_EXPECT_OK(Tensor::Allocate(DT_FLOAT, {7 << 20}));
}

}  // namespace
}  // namespace runnel::test
