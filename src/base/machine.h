#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace gradus {

struct CpuBudget {
  int threads = 1;
  std::string reason;
};

/// The CPUs that this process may use: its affinity, cut down to its cgroup's quota.
CpuBudget cpu_budget();
/// The same for a given affinity, with /proc and /sys read under `root`.
CpuBudget cpu_budget(int affinity, const std::filesystem::path& root);

/// The most memory that this process has held.
int64_t peak_resident_bytes();

}  // namespace gradus
