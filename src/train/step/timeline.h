#pragma once

#include "train/setup/phase.h"
#include "train/step/schedule.h"

namespace gradus {

/// Where one step stands, or the steps of a norm group that has several. All counts are from 0.
struct Position {
  /// Whether the steps done have now reached another multiple of the period. None has one of 0.
  bool reaches(int64_t period) const { return period > 0 && (step + 1) % period < steps; }
  /// The same for at most so many of its examples, from this one on.
  Position micro_batch(int64_t offset, int64_t most) const;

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
  int64_t phase = 0;       ///< Its position in the run's list.
  double epochs_done = 0;  ///< epoch / the number of epochs.
  bool opens_phase = false;
  bool opens_update = true;
  bool closes_update = true;
  bool joins_sums = true;  ///< Whether ranks add up their sums after it: where an update or the run ends.
  bool closes_pass = false;
  bool closes_epoch = false;
};

/// How many of so many validation examples an evaluation takes.
int64_t evaluated_examples(const RunConfig& config, int64_t examples);

/// How many steps share a norm group, and so run as one.
int64_t steps_together(const RunConfig& config, bool has_batch_norm);

/// One pass over a split, cut into updates and steps. What it leaves out depends on the size of an update,
/// never on how that is cut into steps.
class Pass {
 public:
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

/// Lays out the passes of a run's phases as epochs and steps. No update spans two passes.
class Timeline {
 public:
  Timeline(const RunConfig& config, const std::vector<Phase>& phases, bool has_batch_norm);

  /// The learning rate is that after so many reductions on a plateau.
  Position at(int64_t step, int64_t cuts = 0) const;
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  /// The step at which a phase's pass of that epoch begins.
  int64_t first_step(int64_t epoch, int64_t phase = 0) const;
  const Pass& pass(int64_t phase = 0) const { return tracks_[phase].pass; }
  /// How many passes of a phase the run begins, and how many examples it trains on in them.
  int64_t passes_of(int64_t phase) const;
  int64_t examples_of(int64_t phase) const;
  /// In any step.
  int64_t most_examples() const;

 private:
  /// The timing of one phase.
  struct Track {
    Pass pass;
    int64_t first_epoch, end_epoch;
    RunSchedule schedule;
  };

  int64_t epoch_of(int64_t step) const;

  std::vector<Track> tracks_;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
};

}  // namespace gradus
