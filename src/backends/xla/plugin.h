#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gradus::xla {

/// A PJRT plugin's file, and the options for its client.
struct Plugin {
  /// The file, or else an installed plugin for the CPU.
  static Plugin any(const std::optional<std::string>& file = {});

  struct Gpu {
    std::optional<int> number;  ///< By default all are seen, and the first is used.
    bool preallocate = false;
    std::optional<double> memory_fraction;
  };
  /// The file, or else an installed plugin for NVIDIA's GPUs.
  static Plugin nvidia(const std::optional<std::string>& file, const Gpu& gpu);

  bool operator==(const Plugin&) const = default;

  std::string file;
  std::vector<std::pair<std::string, std::variant<bool, float, std::vector<int64_t>>>> options;
  std::string advice;  ///< For when it gives no client.
};

}  // namespace gradus::xla
