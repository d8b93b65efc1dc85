#include "base/machine.h"

#include <fmt/format.h>
#include <sched.h>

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

/// The tightest quota from the process's cgroup up to the mount, which is all that a container sees.
double cgroup_quota(const fs::path& root) {
  double quota = kNoQuota;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // "0::/path" or "4:cpu,cpuacct:/path"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (const std::string& mount : {controllers, std::string(controllers.empty() ? "" : "cpu")}) {
      fs::path folder = root / "sys/fs/cgroup" / mount;
      quota = std::min(quota, quota_in(folder));
      for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
        quota = std::min(quota, quota_in(folder /= part));
      }
    }
  }
  return quota;
}

}  // namespace

CpuBudget cpu_budget(int affinity, const fs::path& root) {
  const double quota = cgroup_quota(root);
  if (quota >= affinity) return {affinity, "the CPUs that this process may run on"};
  // Rounded down: one thread too many would get the whole process throttled.
  return {std::max(1, static_cast<int>(quota)), fmt::format("a cgroup quota of {:g} CPUs", quota)};
}

CpuBudget cpu_budget() {
  std::array<cpu_set_t, 8> cpus{};  // Room for 8192 CPUs.
  const bool known = sched_getaffinity(0, sizeof(cpus), cpus.data()) == 0;
  return cpu_budget(known ? CPU_COUNT_S(sizeof(cpus), cpus.data()) : 1, "/");
}

int64_t peak_resident_bytes() {  // getrusage would also count what the parent held before exec.
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

}  // namespace gradus
