#pragma once

#include "backends/devices.h"
#include "base/machine.h"
#include "settings/settings.h"
#include "train/ranks/ranks.h"

namespace gradus {

const Device& device_of(const Settings& settings);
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
