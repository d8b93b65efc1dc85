#pragma once

#include "backends/devices.h"
#include "base/machine.h"
#include "train/learner.h"
#include "train/model_file.h"

namespace gradus {

const Device& device_of(const Settings& settings);
/// Unless the settings say otherwise, a run keeps the threads that it had, if the machine has as many.
CpuBudget cpus_of(const Settings& settings, std::optional<int> earlier_threads = {});
Loader::Options training_batches(const Settings& settings);
Loader::Options validation_batches(const Settings& settings);

/// All the parts of a run, checked and compiled. Making one writes nothing.
struct Experiment {
  /// From resolved settings and data: at the run's start, or where a checkpoint left it.
  Experiment(Settings resolved, Dataset source, ModelFile* checkpoint = nullptr);

  Settings settings;
  Progress progress;
  Dataset data;
  const Device& device;
  CpuBudget cpus;
  BackendResources resources;
  Loader train_loader, validation_loader;
  Learner learner;
  Timeline timeline;
  int64_t planned_bytes = 0;

  /// Where the last step that was done stands.
  Position position() const { return timeline.at(progress.step - 1); }
};

}  // namespace gradus
