#pragma once

#include "backends/devices.h"
#include "base/machine.h"
#include "train/learner.h"

namespace gradus {

/// All the parts of a run, checked and compiled. Making one writes nothing.
struct Experiment {
  Experiment(Settings given, Dataset source);

  Settings settings;  ///< Resolved.
  Dataset data;
  const Device& device;
  CpuBudget cpus;
  BackendResources resources;
  Loader train_loader, validation_loader;
  Learner learner;
  Timeline timeline;
  int64_t planned_bytes = 0;
};

}  // namespace gradus
