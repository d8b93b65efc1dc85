#pragma once

#include <array>

#include "backends/cpu/backend.h"
#include "backends/devices.h"
#include "settings/settings.h"
#include "train/ranks/ranks.h"

namespace gradus {

inline constexpr std::array kDeviceSettings{"device", "num_devices", "xla.plugin", "gpu.preallocate",
                                            "gpu.memory_fraction"};

/// Replaces `auto` in the device and the precision, and a num_devices of 0, with what they stand for here.
void resolve_device(Settings& settings, const Ranks& ranks = {});

/// Where a run computes.
struct Device {
  OpenDevice open;
  std::string description;
  std::vector<std::string> warnings;
};

/// Throws if it lacks a plugin or a driver.
Device device_of(const Settings& settings, const Ranks& ranks);
/// A line for each device, with its memory or with what it lacks.
std::vector<std::string> list_devices(const Settings& settings);

BackendResources resources_of(int threads, const Ranks& ranks);
/// The device's back end, at the settings' precision.
std::shared_ptr<Backend> open_backend(const Settings& settings, const BackendResources& resources);

/// Unless the settings say otherwise, a run keeps the threads that it had, if the machine has as many. All
/// ranks get the same number, so that they round alike and their weights stay identical.
CpuBudget cpus_of(const Settings& settings, const Ranks& ranks = {}, const Progress& earlier = {});

}  // namespace gradus
