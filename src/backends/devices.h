#pragma once

#include <array>
#include <string_view>

#include "backends/cpu/backend.h"

namespace gradus {

struct Device {
  std::string_view name;
  std::string_view precision;
  std::shared_ptr<Backend> (*open)(const BackendResources& resources);
};

/// Best first: the device `auto` is the first.
inline constexpr std::array kDevices{Device{"cpu", "fp32", cpu_backend_on},
                                     Device{"reference", "fp32, computed in fp64",
                                            [](const BackendResources&) { return reference_backend(); }}};

}  // namespace gradus
