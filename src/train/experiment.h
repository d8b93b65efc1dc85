#pragma once

#include "train/bad_files.h"
#include "train/device.h"
#include "train/learner.h"
#include "train/memory_plan.h"
#include "train/model_file.h"
#include "train/ranks/sharing.h"
#include "train/resizing.h"
#include "train/search/search.h"

namespace gradus {

Loader::Options training_batches(const Settings& settings);
Loader::Options validation_batches(const Settings& settings);

/// All the parts of a run, checked and planned. Making one writes nothing.
struct Experiment {
  /// From resolved settings and data: at the run's start, or where the leader's checkpoint left it.
  Experiment(Settings resolved, Dataset source, Ranks processes = {}, ModelFile* checkpoint = nullptr);

  Ranks ranks;
  Settings settings;
  Progress progress;
  Dataset data;
  Device device;
  CpuBudget cpus;
  BackendResources resources;
  BadFiles bad_files;
  PictureCache pictures;
  Loader train_loader, validation_loader;
  std::unique_ptr<Loader> architecture_loader;  ///< Null outside a search.
  std::optional<Search> search;
  Programs programs;
  Timeline timeline;
  Sharing sharing;
  MemoryPlan memory;
  Learner learner;
  BatchResizer resizer{*resources.pool};
  std::vector<std::string> notes;  ///< For the summary.

  Loader& loader_at(const Position& at) {
    return at.trains_architecture ? *architecture_loader : train_loader;
  }

  /// Gives every rank the leader's weights and optimizer.
  void copy_from_leader();

  /// Where the next step stands. If it opens a phase that starts afresh, this makes it so.
  Position begin_step();

  /// Runs this rank's share of a step, a slice at a time. load(slice) gives the batch at a position. The
  /// result is that of all ranks.
  template <class Load>
  StepResult train(const Position& at, Load load) {
    const Value images = programs.in_phase(at.phase).images;
    const Position share = sharing.share(at, ranks.rank());
    StepResult result;
    if (share.count == 0)
      result = learner.train(Batch(1, {images.dim(1), images.dim(2), images.dim(3)}), share);
    for (int64_t offset = 0; offset < share.count; offset += memory.cut.slice) {
      const Position slice = share.slice(offset, memory.cut.slice);
      const Tally before = result.tally;
      result = learner.train(resizer.resize(load(slice), images.dim(1), images.dim(2)), slice);
      result.tally += before;
    }
    result.tally = ranks.sum(result.tally);
    if (result.tally.examples < at.count) bad_files.collect();
    return result;
  }

  /// Where the last step that was done stands.
  Position position() const { return timeline.at(progress.step - 1, progress.plateau.cuts); }
  /// Whether the leader holds all that a checkpoint needs. Inside an update, each rank has sums of its own.
  bool can_be_saved() const { return ranks.is_alone() || progress.step == 0 || position().joins_sums; }
};

}  // namespace gradus
