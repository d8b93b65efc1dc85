#include "base/machine.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <limits>

namespace gradus {
namespace {

namespace fs = std::filesystem;
constexpr double kNoQuota = std::numeric_limits<double>::infinity();

/// The quota of one cgroup folder, in CPUs. No limit is written "max" in v2 and -1 in v1.
double quota_in(const fs::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

/// Above memory.high the kernel throttles a process until it hardly moves, so that is a limit too.
double memory_limit_in(const fs::path& folder) {
  double least = kNoQuota;
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(folder / file) >> bytes && bytes > 0) least = std::min(least, bytes);
  }
  return least;
}

/// In a file of lines such as "VmHWM: 12 kB".
int64_t bytes_after(const std::string& label, const fs::path& file) {
  std::ifstream words(file);
  int64_t kibibytes = 0;
  for (std::string word; words >> word;) {
    if (word == label) words >> kibibytes;
  }
  return kibibytes * 1024;
}

/// The tightest quota from the process's cgroup up to the mount, which is all that a container sees.
double cgroup_quota(const fs::path& root, const std::string& controller,
                    double (*read)(const fs::path& folder)) {
  double quota = kNoQuota;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // "0::/path" or "4:cpu,cpuacct:/path"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    for (const std::string& mount : {controllers, controllers.empty() ? "" : controller}) {
      fs::path folder = root / "sys/fs/cgroup" / mount;
      quota = std::min(quota, read(folder));
      for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
        quota = std::min(quota, read(folder /= part));
      }
    }
  }
  return quota;
}

}  // namespace

CpuBudget cpu_budget(int affinity, const fs::path& root) {
  const double quota = cgroup_quota(root, "cpu", quota_in);
  if (quota >= affinity) return {affinity, "the CPUs that this process may run on"};
  // Rounded down: one thread too many would get the whole process throttled.
  return {std::max(1, static_cast<int>(quota)), fmt::format("a cgroup quota of {:g} CPUs", quota)};
}

CpuBudget cpu_budget() { return cpu_budget(static_cast<int>(allowed_cpus().size()), "/"); }

std::vector<int> allowed_cpus(int process) {
  std::array<cpu_set_t, 8> mask{};  // Room for 8192 CPUs.
  if (sched_getaffinity(process, sizeof(mask), mask.data()) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE * std::ssize(mask); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

CpuBudget cpu_share(const std::vector<int>& own, const std::vector<std::vector<int>>& all,
                    const fs::path& root) {
  double cpus = 0;
  for (const int cpu : own) {
    const auto may_use = [&](const std::vector<int>& theirs) {
      return std::ranges::binary_search(theirs, cpu);
    };
    cpus += 1 / static_cast<double>(std::ranges::count_if(all, may_use));
  }
  const double quota = cgroup_quota(root, "cpu", quota_in) / static_cast<double>(all.size());
  return {std::max(1, static_cast<int>(std::min(cpus, quota) + 1e-6)),
          quota < cpus ? "its share of a cgroup quota" : "its share of the CPUs"};
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

MemoryBudget memory_budget(const fs::path& root) {
  const auto machine = static_cast<double>(bytes_after("MemTotal:", root / "proc/meminfo"));
  const double quota = cgroup_quota(root, "memory", memory_limit_in);
  const double allowed = std::min(machine > 0 ? machine : 0x1p60, quota);
  return {static_cast<int64_t>(0.9 * allowed), allowed == quota ? "the cgroup" : "the machine"};
}

int64_t heap_freed_by(const std::function<void()>& release) {
  const auto in_use = [] {  // Modulo 2^32, which is all that older C libraries tell.
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return static_cast<uint32_t>(heap.uordblks) + static_cast<uint32_t>(heap.hblkhd);
  };
  const uint32_t before = in_use();
  release();
  return std::max(static_cast<int32_t>(before - in_use()), 0);
}

void keep_heap_steady() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

void trim_heap() { malloc_trim(0); }

int64_t resident_bytes() {
  trim_heap();
  return bytes_after("VmRSS:", "/proc/self/status");
}

// getrusage would also count what the parent held before exec.
int64_t peak_resident_bytes() { return bytes_after("VmHWM:", "/proc/self/status"); }

}  // namespace gradus
