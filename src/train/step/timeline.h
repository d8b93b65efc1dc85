#pragma once

#include "data/dataset.h"
#include "train/step/schedule.h"

namespace gradus {

/// Where one step stands, or the steps of a norm group that has several. All counts are from 0.
struct Position {
  /// Whether the steps done have now reached another multiple of the period. None has one of 0.
  bool reaches(int64_t period) const { return period > 0 && (step + 1) % period < steps; }
  /// The same for at most so many of its examples, from this one on.
  Position slice(int64_t offset, int64_t most) const;

  int64_t step = 0;  ///< The last.
  int64_t steps = 1;
  int64_t epoch = 0;
  int64_t first = 0;  ///< Its first example's position in the pass.
  int64_t count = 0;
  int64_t in_update = 0;        ///< Its first example's position in the update.
  int64_t update = 0;           ///< In the pass.
  int64_t update_examples = 0;  ///< In all the steps of its update.
  double learning_rate = 0;
  double momentum = 0;
  int64_t phase = 0;       ///< Of progressive resizing. The architecture trains in one more, after the last.
  double temperature = 0;  ///< Of a search.
  double epochs_done = 0;  ///< epoch / the number of epochs.
  bool opens_phase = false;
  bool opens_update = true;
  bool closes_update = true;
  bool joins_sums = true;  ///< Whether ranks add up their sums after it: where an update or the run ends.
  bool closes_pass = false;
  bool closes_epoch = false;
  bool trains_architecture = false;
};

/// How many of so many validation examples an evaluation takes.
int64_t evaluated_examples(const RunConfig& config, int64_t examples);

/// How many steps share a norm group, and so run as one.
int64_t steps_together(const RunConfig& config, bool has_batch_norm);

/// One pass over a split, cut into updates and steps. What it leaves out depends on the size of an update,
/// never on how that is cut into steps.
class Pass {
 public:
  /// One of no steps.
  Pass() = default;
  /// `together` steps run as one. `normalizes` says whether they take batch-norm statistics.
  Pass(const RunConfig& config, int64_t examples, int64_t together, bool normalizes);

  /// As if the run were this pass alone.
  Position at(int64_t step) const;
  int64_t examples() const { return examples_; }
  int64_t steps() const;
  int64_t updates() const;
  /// Whether it leaves out an example that would be a norm group by itself.
  bool drops_lone_example() const { return drops_lone_example_; }

 private:
  int64_t batch_ = 1;
  int64_t accumulation_ = 1;
  int64_t together_ = 1;
  int64_t examples_ = 0;
  bool drops_lone_example_ = false;
};

/// Cuts a run into epochs. Each is a pass that trains the weights, and after the warm-up of a search one more
/// that trains the architecture. No update spans two passes.
class Timeline {
 public:
  Timeline(const RunConfig& config, const Dataset& data, bool has_batch_norm);

  /// The rate is that after so many cuts for a plateau.
  Position at(int64_t step, int64_t cuts = 0) const;
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  int64_t first_step(int64_t epoch) const;
  /// The pass that runs in a Position's phase.
  const Pass& pass(int64_t phase = 0) const { return phase < std::ssize(phases_) ? weights_ : architecture_; }
  /// In any step.
  int64_t most_examples() const;
  /// The epoch at which each phase of resizing starts. One that starts with the next has no epochs.
  const std::vector<int64_t>& phases() const { return phases_; }
  /// Whether the run reaches a pass that trains the architecture.
  bool trains_architecture() const;

 private:
  int64_t epoch_of(int64_t step) const;

  Pass weights_, architecture_;
  int64_t warmup_epochs_ = 0;
  double temperature_ = 0;
  double temperature_decay_ = 1;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
  RunSchedule schedule_, architecture_schedule_;
  std::vector<int64_t> phases_{0};
};

}  // namespace gradus
