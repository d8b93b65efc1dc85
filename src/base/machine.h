#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace gradus {

struct CpuBudget {
  int threads = 1;
  std::string reason;
};

/// The CPUs that this process may use: its affinity, cut down to its cgroup's quota.
CpuBudget cpu_budget();
/// The same for a given affinity, with /proc and /sys read under `root`.
CpuBudget cpu_budget(int affinity, const std::filesystem::path& root);

/// The CPUs that a process may run on. 0 is this one.
std::vector<int> allowed_cpus(int process = 0);
/// The part of a budget that falls to one of several processes on a machine. `all` has the CPUs of each, and
/// a CPU counts in equal parts for those that may run on it.
CpuBudget cpu_share(const std::vector<int>& own, const std::vector<std::vector<int>>& all,
                    const std::filesystem::path& root = "/");

std::string host_name();

struct MemoryBudget {
  int64_t bytes = 0;
  std::string reason;
};

/// Nine tenths of the machine's memory, or of the cgroup's limit. /proc and /sys are read under `root`.
MemoryBudget memory_budget(const std::filesystem::path& root = "/");

/// Calls a function, and returns how many bytes of the heap it has freed, if that is below 2 GiB.
int64_t heap_freed_by(const std::function<void()>& release);
/// Has the heap give what is free back to the system.
void trim_heap();
/// For a process that allocates and frees the same few MiB for ever: the heap keeps that much, which spares
/// the page faults, and larger blocks always go back to the system.
void keep_heap_steady();
/// All that it holds now, after that.
int64_t resident_bytes();
/// The most memory that this process has held.
int64_t peak_resident_bytes();

}  // namespace gradus
