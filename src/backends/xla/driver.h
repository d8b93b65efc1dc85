#pragma once

#include <algorithm>
#include <vector>

namespace gradus::xla {

/// What NVIDIA's driver says of this machine. Asking takes none of a GPU's memory.
struct Driver {
  static Driver ask();

  /// The lowest of the capabilities, or else one that asks for nothing special.
  int oldest_capability() const { return capabilities.empty() ? 80 : std::ranges::min(capabilities); }

  bool is_installed = false;
  int cuda = 0;                   ///< The newest major version that it runs.
  std::vector<int> capabilities;  ///< Of each GPU that this process may see: 75 for compute capability 7.5.
};

}  // namespace gradus::xla
