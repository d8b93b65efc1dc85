#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/xla/driver.h"
#include "gradus/session.h"

namespace gradus::xla {

/// A PJRT plugin's file, and the options for its client.
struct Plugin {
  /// The file, or else an installed plugin for the CPU.
  static Plugin any(const std::optional<std::string>& file = {});

  /// The options' file, or else an installed plugin that the driver runs; for `count` of NVIDIA's GPUs, from
  /// this one on.
  static Plugin nvidia(const Driver& driver, const DeviceOptions& options, int first, int count);

  bool operator==(const Plugin&) const = default;

  std::string file;
  std::vector<std::pair<std::string, std::variant<bool, float, std::vector<int64_t>>>> options;
  std::vector<std::string> libraries;      ///< To load before it, in this order.
  std::optional<std::string> cuda_folder;  ///< With ptxas and libdevice.
  bool has_fused_attention = false;
  std::string advice;  ///< For when it gives no client.
};

}  // namespace gradus::xla
