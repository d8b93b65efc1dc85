#pragma once

#include "train/ranks/bad_files.h"
#include "train/search/search.h"
#include "train/setup/device.h"
#include "train/setup/linear_head.h"
#include "train/setup/pretrained.h"
#include "train/step/batches.h"
#include "train/step/learner.h"
#include "train/step/memory_plan.h"
#include "train/step/resizing.h"
#include "train/step/sharding.h"
#include "train/storage/model_file.h"

namespace gradus {

/// All the parts of a run, checked and planned. Making one writes nothing.
struct Experiment {
  /// At the run's start, or where the leader's checkpoint left it.
  /// One that is only timed need not load model.weights.
  Experiment(RunConfig resolved, Dataset source, Ranks processes = {}, ModelFile* checkpoint = nullptr,
             bool loads_weights = true);

  Ranks ranks;
  const RunConfig config;
  Progress progress;
  Dataset data;
  Device device;
  CpuBudget cpus;
  BackendResources resources;
  BadFiles bad_files;
  PictureCache pictures;
  Loader train_loader, validation_loader;
  std::optional<Search> search;
  Graph graph{config.seed};
  std::vector<Phase> phases;
  std::map<const Split*, Loader> other_loaders;  ///< For the phases that do not train on the training split.
  Programs programs;
  Timeline timeline;
  Sharding sharding;
  MemoryPlan memory;
  Learner learner;
  BatchResizer resizer{*resources.pool};
  Pretrained pretrained;    ///< On the leader of a run that starts.
  int64_t measured_at = 0;  ///< The step at which the result's statistics were last fitted.
  /// A copy of `progress` from the start of the current update, or from the resume if that was later.
  Progress before_update;

  /// Readies the first step, from the weights that the leader has now. All ranks must call it together.
  void begin();
  Loader& loader_at(const Position& at);
  /// Gives every rank the leader's weights and optimizer.
  void copy_from_leader();

  /// Calls `loading` on every rank. If files are missing or too large on any rank, all ranks throw.
  template <class Loading>
  void load_together(const Loading& loading) {
    rethrow_together(attempt(loading));
  }

  /// Returns the next step's position, and resets the optimizer if that step opens a phase that asks for it.
  Position begin_step(int64_t steps_done);

  /// A step whose result has not been asked for.
  struct Started {
    Position at;
    int batches = 0;
  };
  using Load = std::function<const Batch&(const Position& micro_batch)>;
  /// Starts this rank's shard of a step, a micro-batch at a time. A device that lacks memory gets smaller
  /// micro-batches. If that fails too, a DeviceMemoryError says that the run can still be saved as it was
  /// before the step.
  Started start(const Position& at, const Load& load);
  /// The result of all ranks. Steps are finished in the order of their starts.
  StepResult finish(const Started& step);
  StepResult train(const Position& at, const Load& load) { return finish(start(at, load)); }

  /// The position of the last completed step.
  Position position() const { return timeline.at(progress.step - 1, progress.plateau.cuts); }
  const Phase& phase_at(const Position& at) const { return phases[at.phase]; }
  /// Whether the leader holds all that a checkpoint needs. Inside an update, each rank has sums of its own.
  bool can_be_saved() const { return ranks.is_alone() || progress.step == 0 || position().all_reduces; }

 private:
  template <class Loading>
  static std::exception_ptr attempt(const Loading& loading) {
    try {
      loading();
    } catch (const FilesUnavailable&) {
      return std::current_exception();
    } catch (const PictureTooLarge&) {
      return std::current_exception();
    }
    return nullptr;
  }
  void rethrow_together(const std::exception_ptr& own) const;
  /// Halves the micro-batch after the device ran out of memory at `examples`. Returns false if it cannot
  /// shrink, or if there are several ranks.
  bool halve_micro_batch(int64_t examples);
};

/// In the experiment's graph.
std::optional<LinearHead> linear_head_of(const Experiment& run);

}  // namespace gradus
