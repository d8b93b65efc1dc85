#pragma once

#include "train/bad_files.h"
#include "train/device.h"
#include "train/learner.h"
#include "train/memory_plan.h"
#include "train/model_file.h"
#include "train/resizing.h"
#include "train/search/search.h"

namespace gradus {

Loader::Options training_batches(const Settings& settings);
Loader::Options validation_batches(const Settings& settings);

/// All the parts of a run, checked and planned. Making one writes nothing.
struct Experiment {
  /// From resolved settings and data: at the run's start, or where a checkpoint left it.
  Experiment(Settings resolved, Dataset source, ModelFile* checkpoint = nullptr);

  Settings settings;
  Progress progress;
  Dataset data;
  const Device& device;
  CpuBudget cpus;
  BackendResources resources;
  BadFiles bad_files;
  PictureCache pictures;
  Loader train_loader, validation_loader;
  std::unique_ptr<Loader> architecture_loader;  ///< Null outside a search.
  std::optional<Search> search;
  Programs programs;
  Timeline timeline;
  MemoryPlan memory;
  Learner learner;
  BatchResizer resizer{*resources.pool};
  std::vector<std::string> notes;  ///< For the summary.

  Loader& loader_at(const Position& at) {
    return at.trains_architecture ? *architecture_loader : train_loader;
  }

  /// Where the next step stands. If it opens a phase that starts afresh, this makes it so.
  Position begin_step();

  /// Runs a step, a slice at a time. load(slice) gives the batch at a position.
  template <class Load>
  StepResult train(const Position& at, Load load) {
    const Value images = programs.in_phase(at.phase).images;
    StepResult result;
    for (int64_t offset = 0; offset < at.count; offset += memory.cut.slice) {
      const Position slice = at.slice(offset, memory.cut.slice);
      const Tally before = result.tally;
      result = learner.train(resizer.resize(load(slice), images.dim(1), images.dim(2)), slice);
      result.tally += before;
    }
    return result;
  }

  /// Where the last step that was done stands.
  Position position() const { return timeline.at(progress.step - 1, progress.plateau.cuts); }
};

}  // namespace gradus
