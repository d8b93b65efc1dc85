#pragma once

#include "backends/cpu/backend.h"
#include "backends/devices.h"
#include "base/messages.h"
#include "passes/program.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

namespace gradus {

std::string fastest_precision(const OpenDevice& device);
/// The two lines of an error, "place: cause" and "fix: advice", without the place.
std::pair<std::string, std::string> cause_and_fix(const Error& lack);

/// Where a run computes.
struct Device {
  OpenDevice open;
  std::string description;
  std::vector<Warning> warnings;
};

/// Throws if it lacks a plugin or a driver.
Device device_of(const RunConfig& config, const Ranks& ranks);
/// A line for each device, with its memory or with what it lacks.
std::vector<std::string> list_devices(const RunConfig& config);

/// What brings a program to the settings' precision. Null for fp32.
ProgramPass precision_pass(const RunConfig& config, const DeviceName& device);

BackendResources resources_of(int threads, const Ranks& ranks);
/// The device's back end, at the settings' precision.
std::shared_ptr<Backend> open_backend(const RunConfig& config, const BackendResources& resources);

/// Unless the settings say otherwise, a run keeps the threads that it had, if the machine has as many. All
/// ranks get the same number, so that they round alike and their weights stay identical.
CpuBudget cpus_of(const RunConfig& config, const Ranks& ranks = {}, const Progress& earlier = {});

}  // namespace gradus
