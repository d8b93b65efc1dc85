#pragma once

#include <functional>

#include "backends/cpu/backend.h"
#include "settings/settings.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// Where a run computes. An XLA device stays open while one of these lives.
struct Device {
  std::string name;  ///< For the user.
  bool has_bf16 = false;
  bool is_xla = false;
  std::function<std::shared_ptr<Backend>(const BackendResources&)> open;
};

/// Throws if it lacks a plugin or a driver.
Device device_of(const Settings& settings);
/// A line for each device, with its memory or with what it lacks.
std::vector<std::string> list_devices(const Settings& settings);

/// The device's back end, at the settings' precision.
std::shared_ptr<Backend> open_backend(const Settings& settings, const BackendResources& resources);
/// Replaces the precision `auto` with the fastest that the device has natively.
void resolve_precision(Settings& settings);
/// Whether the device only imitates the settings' precision.
bool emulates_precision(const Settings& settings);

/// Unless the settings say otherwise, a run keeps the threads that it had, if the machine has as many. All
/// ranks get the same number, so that they round alike and their weights stay identical.
CpuBudget cpus_of(const Settings& settings, const Ranks& ranks = {}, const Progress& earlier = {});

}  // namespace gradus
