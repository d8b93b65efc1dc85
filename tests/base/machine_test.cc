#include "base/machine.h"

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(CpuBudget, AQuotaIsRoundedDownToAtLeastOneThread) {
  for (const auto& [quota, cpus, threads] :
       {std::tuple{"200000", "2", 2}, {"250000", "2.5", 2}, {"50000", "0.5", 1}}) {
    const TemporaryFolder v1;
    v1.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    v1.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", quota);
    v1.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    const TemporaryFolder v2;
    v2.write("proc/self/cgroup", "0::/jobs/mine\n");
    v2.write("sys/fs/cgroup/jobs/cpu.max", std::string(quota) + " 100000\n");
    v2.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
    for (const fs::path& root : {v1.path(), v2.path()}) {
      EXPECT_EQ(cpu_budget(64, root).threads, threads);
      EXPECT_EQ(cpu_budget(64, root).reason, std::string("a cgroup quota of ") + cpus + " CPUs");
    }
  }
}

TEST(CpuBudget, TheAffinityCountsWhereTheQuotaIsLooserOrAbsent) {
  const TemporaryFolder root;
  EXPECT_EQ(cpu_budget(6, root.path()).threads, 6);
  root.write("proc/self/cgroup", "1:cpu:/\n0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_budget(6, root.path()).threads, 6);
}

TEST(CpuBudget, ProcessesShareTheCpusThatTheyHaveInCommon) {
  const TemporaryFolder root;
  const std::vector<int> eight{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(cpu_share(eight, std::vector(4, eight), root.path()).threads, 2);
  EXPECT_EQ(cpu_share(eight, std::vector(3, eight), root.path()).threads, 2);
  EXPECT_EQ(cpu_share(eight, std::vector(9, eight), root.path()).threads, 1);
  EXPECT_EQ(cpu_share(eight, {eight, {8, 9}}, root.path()).threads, 8);
  EXPECT_EQ(cpu_share(eight, {eight, {0, 1, 2, 3}}, root.path()).threads, 6);
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_EQ(cpu_share(eight, std::vector(2, eight), root.path()).threads, 2);
}

TEST(MemoryBudget, IsNineTenthsOfTheTightestLimit) {
  const TemporaryFolder root;
  root.write("proc/meminfo", "MemTotal:  1000 kB\nMemFree: 1 kB\n");
  root.write("proc/self/cgroup", "4:memory:/docker/abc\n0::/jobs/mine\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  EXPECT_EQ(memory_budget(root.path()).bytes, 921600);
  EXPECT_EQ(memory_budget(root.path()).reason, "the machine");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "500000\n");
  EXPECT_EQ(memory_budget(root.path()).bytes, 450000);
  root.write("sys/fs/cgroup/jobs/memory.max", "100000\n");
  EXPECT_EQ(memory_budget(root.path()).bytes, 90000);
  EXPECT_EQ(memory_budget(root.path()).reason, "the cgroup");
  root.write("sys/fs/cgroup/jobs/mine/memory.high", "50000\n");
  EXPECT_EQ(memory_budget(root.path()).bytes, 45000);
}

}  // namespace
}  // namespace gradus::test
