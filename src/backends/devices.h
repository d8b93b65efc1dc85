#pragma once

#include <array>
#include <string_view>

#include "backends/cpu/backend.h"
#include "backends/cpu/limits.h"

namespace gradus {

struct Device {
  std::string_view name;
  bool (*has_bf16)();
  std::shared_ptr<Backend> (*open)(const BackendResources& resources);
};

/// Best first: the device `auto` is the first.
inline constexpr std::array kDevices{
    Device{"cpu", [] { return cpu::bf16_hardware() != cpu::Bf16Hardware::none; }, cpu_backend_on},
    Device{"reference", [] { return false; }, [](const BackendResources&) { return reference_backend(); }}};

}  // namespace gradus
