#pragma once

#include <vector>

namespace gradus::xla {

/// What NVIDIA's driver says of this machine. Asking takes none of a GPU's memory.
struct Driver {
  static Driver ask();

  bool is_installed = false;
  int cuda = 0;                  ///< The newest major version that it runs.
  std::vector<int> generations;  ///< The major compute capability of each GPU that this process may see.
};

}  // namespace gradus::xla
