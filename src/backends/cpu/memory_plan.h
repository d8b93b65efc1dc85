#pragma once

#include "backends/cpu/kernel.h"

namespace gradus::cpu {

/// Where a tensor lies during a run.
struct Address {
  /// A constant is nowhere once its kernels hold it in packed form.
  enum class Space : uint8_t { arena, feed, variable, constant, nowhere };
  Space space = Space::arena;
  /// An offset in bytes, a feed's position, a variable's position in the Graph, or a constant's node.
  int64_t index = 0;
  bool operator==(const Address&) const = default;
};

struct MemoryPlan {
  std::vector<Address> nodes;
  std::vector<Address> workspaces;  ///< One for each step.
  int64_t arena_bytes = 0;
};

/// Places every tensor that the steps read or write. A result goes over an input that is read no more,
/// and a variable's new value goes straight into the variable once nothing needs the old one.
MemoryPlan plan_memory(const Program& program, const std::vector<Step>& steps,
                       const std::vector<Kernel>& kernels);

}  // namespace gradus::cpu
